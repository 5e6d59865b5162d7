"""LIBLINEAR's two programs, with its flags, files, result lines and exit codes."""
