"""Data and models in other programs' formats: LIBSVM, scikit-learn and ONNX."""

from widemargin.io.libsvm_model import read_libsvm_model, write_libsvm_model
from widemargin.io.libsvm_text import read_libsvm, write_libsvm
from widemargin.io.onnx_graph import to_onnx
from widemargin.io.scikit_learn import from_sklearn, to_sklearn

__all__ = [
    "from_sklearn",
    "read_libsvm",
    "read_libsvm_model",
    "to_onnx",
    "to_sklearn",
    "write_libsvm",
    "write_libsvm_model",
]
