"""Kernels, threads, spilling to disk and Dask. Nothing here knows about plants."""
