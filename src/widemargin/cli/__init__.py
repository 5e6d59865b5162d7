"""The command line. Its commands import NumPy and all that follows only once they run."""
