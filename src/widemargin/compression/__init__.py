"""Models with fewer vectors, which answer nearly as the exact ones do."""
