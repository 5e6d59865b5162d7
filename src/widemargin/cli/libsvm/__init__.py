"""LIBSVM's three programs and `grid.py`, with its flags, files, result lines and exit codes."""
