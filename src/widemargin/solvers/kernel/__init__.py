"""The solver of the dual programme. It asks a backend for kernel values, and for nothing else."""
