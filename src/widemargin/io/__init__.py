"""Data and models in other programs' formats: LIBSVM, LIBLINEAR, scikit-learn and ONNX.

- Data as LIBSVM text: `read_libsvm` and `write_libsvm`.
- LIBSVM's model files: `read_libsvm_model` and `write_libsvm_model`.
- LIBLINEAR's model files: `read_liblinear_model` and `write_liblinear_model`.
- scikit-learn's fitted estimators: `from_sklearn` and `to_sklearn`.
- ONNX: `to_onnx`, or `register_skl2onnx` for pipelines with other steps than scalers.

A model that a format cannot hold is refused, with the reason. A file is written whole or not at
all. To keep a model for widemargin itself, use `widemargin.save` and `widemargin.load`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.io.conversion import read_libsvm_model, write_libsvm_model
    from widemargin.io.libsvm_text import read_libsvm, write_libsvm
    from widemargin.io.linear_conversion import read_liblinear_model, write_liblinear_model
    from widemargin.io.onnx.export import to_onnx
    from widemargin.io.onnx.skl2onnx import register_skl2onnx
    from widemargin.io.scikit_learn import from_sklearn, to_sklearn

# Names load on first use, as the package's own do.
_HOMES = {
    "from_sklearn": "scikit_learn",
    "read_liblinear_model": "linear_conversion",
    "read_libsvm": "libsvm_text",
    "read_libsvm_model": "conversion",
    "register_skl2onnx": "onnx.skl2onnx",
    "to_onnx": "onnx.export",
    "to_sklearn": "scikit_learn",
    "write_liblinear_model": "linear_conversion",
    "write_libsvm": "libsvm_text",
    "write_libsvm_model": "conversion",
}

__all__ = [
    "from_sklearn",
    "read_liblinear_model",
    "read_libsvm",
    "read_libsvm_model",
    "register_skl2onnx",
    "to_onnx",
    "to_sklearn",
    "write_liblinear_model",
    "write_libsvm",
    "write_libsvm_model",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin.io' has no attribute {name!r}")
    return getattr(import_module(f"widemargin.io.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
