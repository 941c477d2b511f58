"""What all algorithms share: parameters, inputs, safe outputs and the command line."""
