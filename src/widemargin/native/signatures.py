"""Signatures as text, and the closed list of those that the package calls from Python.

A signature reads as a call, such as `native.rows.row_squares(native.rows.Rows(...), float64[:])`.
Arrays are C-ordered, with a colon for each axis, a plain tuple is in brackets, and names start
below `widemargin`.
"""

import ast
import functools
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types

LIST = Path(__file__).with_suffix(".txt")


def listed() -> list[str]:
    return [line for line in LIST.read_text("utf-8").splitlines() if not line.startswith("#")]


def signature_text(function: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    return f"{_name_of(function)}({', '.join(map(_type_text, arguments))})"


def parse_signature(text: str) -> tuple[Any, tuple[Any, ...]]:
    """The compiled function, and Numba's types of its arguments."""
    call: Any = ast.parse(text, mode="eval").body
    return _named(ast.unparse(call.func)), tuple(map(_parse_type, call.args))


def _name_of(thing: Any) -> str:
    return f"{thing.__module__.removeprefix('widemargin.')}.{thing.__qualname__}"


def _named(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"widemargin.{module}"), attribute)


@functools.cache  # few types recur in many signatures, and each is parsed to check it
def _type_text(kind: Any) -> str:
    """Types that have no place in the list keep Numba's names, which do not parse."""
    if isinstance(kind, types.BaseNamedTuple):
        return signature_text(kind.instance_class, kind.types)
    if isinstance(kind, types.BaseTuple):
        return f"[{', '.join(map(_type_text, kind.types))}]"
    if not isinstance(kind, types.Array):
        return str(kind)
    element = str(kind.dtype)
    if isinstance(kind.dtype, types.Record):
        fields = ", ".join(f"{name}={field}" for name, field in kind.dtype.members)
        element = f"record({fields})"
    text = f"{element}[{', '.join(':' * kind.ndim)}]"
    text = text if kind.mutable else f"readonly({text})"
    is_plain = kind.ndim and _parse_type(ast.parse(text, mode="eval").body) == kind
    return text if is_plain else str(kind)


def _parse_type(node: Any) -> Any:
    if isinstance(node, ast.Name):
        return numba.from_dtype(np.dtype(node.id))
    if isinstance(node, ast.List):
        return types.BaseTuple.from_types(list(map(_parse_type, node.elts)))
    if isinstance(node, ast.Subscript):
        return types.Array(_parse_type(node.value), ast.unparse(node.slice).count(":"), "C")
    name, parts = ast.unparse(node.func), list(map(_parse_type, node.args))
    if name == "readonly":
        return parts[0].copy(readonly=True)
    if name == "record":
        return numba.from_dtype(np.dtype([(each.arg, each.value.id) for each in node.keywords]))
    return types.BaseTuple.from_types(parts, _named(name))
