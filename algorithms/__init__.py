"""One declaration and one short run() for each algorithm. Only the stdlib is imported at load."""
