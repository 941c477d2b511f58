"""The Python that runs the algorithms: finding it, building it and proving it."""
