"""Reading and writing data and models."""
