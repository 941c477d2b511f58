"""Leaf and wood in terrestrial scans, and the measures of each tree."""
