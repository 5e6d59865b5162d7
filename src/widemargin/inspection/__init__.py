"""Questions to ask of a fitted model, or of data."""
