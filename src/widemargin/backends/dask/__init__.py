"""Training and prediction on Dask collections. Dask itself is imported on first use."""
