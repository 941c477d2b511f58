"""The Python that runs the algorithms: finding it, building it and proving it."""

GRACE = 8  # seconds in which a cancelled engine may clean up
