"""The results of a training run as one HTML page, with no script and nothing to fetch."""
