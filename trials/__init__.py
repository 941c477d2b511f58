"""Field books, plot grids and seasons."""
