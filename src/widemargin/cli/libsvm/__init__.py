"""LIBSVM's three programs, with its flags, files, result lines and exit codes."""
