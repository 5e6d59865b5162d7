"""What compiled code stands on: decorators, rows, SIMD vectors and threads."""
