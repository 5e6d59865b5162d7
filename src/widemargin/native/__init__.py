"""What compiled code stands on: the decorator, SIMD vectors and threads."""
