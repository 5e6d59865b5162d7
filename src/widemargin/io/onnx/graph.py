"""Building a graph, one operator at a time."""

from importlib import import_module
from typing import Any

import numpy as np

from widemargin.arrays import as_array, is_sparse

MAX_GRAPH_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GiB
FLOAT, STRING, DOUBLE = 1, 8, 11  # ONNX's numbers for the types


def import_extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ImportError(f"Exporting to ONNX needs a package: pip install {name}.") from None


class Graph:
    """Calling it adds an operator, whose inputs are earlier results by name, or constants.

    Results and constants are named with a `prefix`, which sets them apart from the users' columns.
    """

    def __init__(self, opset: int, prefix: str = "widemargin/") -> None:
        self.onnx, self.opset, self._prefix = import_extra("onnx"), opset, prefix
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray] = {}
        self._bytes = 0

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"{self._prefix}{operator}{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def name(self, result: str, name: str) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [result], [name]))

    def reduce(self, how: str, values: str) -> str:
        """Over axis 1, which stays. Later opsets take the axis as an input."""
        if self.opset >= (13 if how == "Sum" else 18):
            return self(f"Reduce{how}", values, [1])
        return self(f"Reduce{how}", values, axes=[1])

    def dense(self, matrix: Any) -> np.ndarray:
        if self._bytes + 8 * int(np.prod(matrix.shape, dtype=object)) > MAX_GRAPH_BYTES:
            raise ValueError("ONNX cannot hold this model: as dense arrays it is above 2 GiB.")
        return as_array(matrix)

    def _constant(self, value: Any) -> str:
        array = self.dense(value if is_sparse(value) else np.asarray(value))
        name, self._bytes = f"{self._prefix}{len(self.constants)}", self._bytes + array.nbytes
        self.constants[name] = np.asarray(array, np.float64 if array.dtype.kind == "f" else None)
        return name
