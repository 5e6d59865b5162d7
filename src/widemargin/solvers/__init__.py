"""Algorithms, one to a file, and the driver that limits and reports them."""
