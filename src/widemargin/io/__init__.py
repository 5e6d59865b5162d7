"""Reading and writing data and models."""

from widemargin.io.libsvm_text import read_libsvm, write_libsvm

__all__ = ["read_libsvm", "write_libsvm"]
