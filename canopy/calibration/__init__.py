"""From measured masses to a predictor whose error is known."""
