"""The backend for PyTorch's devices. Only `backends.choice` imports it, and only on request."""
