"""A model as a JSON tree and a list of arrays, and back. Only whitelisted types pass either way.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object with one key, which names its type.
"""

import dataclasses
import inspect
import math
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import BaseEstimator

from widemargin.certificate import Certificate
from widemargin.estimator import unless_set
from widemargin.io.catalogue import is_record_class, kernel_class, public_estimator, record_class
from widemargin.validation import MAX_FEATURES, check_number

MAX_NESTING = 100

_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<U[1-9]\d{0,5}|\|S[1-9]\d{0,5}|<[mM]8\[\w{1,2}\]")
_REQUESTS = "_metadata_request"  # where scikit-learn keeps what `set_fit_request` was told
_ROUTED = ("fit", "partial_fit", "score")
_SPARSE = {"csr_matrix": sp.csr_matrix, "csr_array": sp.csr_array}


def encode(value: Any, arrays: list[np.ndarray], where: str, depth: int = 0) -> Any:
    """The tree of `value`, whose arrays are appended to `arrays`. `where` names it in errors."""
    _check_depth(depth)

    def inner(item: Any, name: str = "") -> Any:
        return encode(item, arrays, f"{where}.{name}" if name else where, depth + 1)

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: inner(item, name) for name, item in items.items()}

    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if kind in (list, range):
        return [inner(item) for item in value]
    if kind is tuple:
        return {"tuple": [inner(item) for item in value]}
    if isinstance(value, dict):
        return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        return {"scalar": inner(np.asarray(value))}
    if isinstance(value, np.ma.MaskedArray):
        return {"masked": [inner(value.data), inner(np.ma.getmaskarray(value))]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": [list(value.shape), inner(value.ravel().tolist())]}
    if isinstance(value, np.ndarray) and _DTYPE.fullmatch(value.dtype.newbyteorder("<").str):
        arrays.append(np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
        return {"array": [len(arrays) - 1, arrays[-1].dtype.str, list(value.shape)]}
    if kind in _SPARSE.values():
        parts = inner([value.data, value.indices, value.indptr])
        return {"sparse": [kind.__name__, [int(length) for length in value.shape], parts]}
    if kind is np.random.RandomState:
        return {"random_state": inner(value.get_state())}
    if is_record_class(kind) and record_class(kind.__name__) is kind:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"record": [kind.__name__, named(fields)]}
    if isinstance(value, BaseEstimator) and public_estimator(kind.__name__) is kind:
        arguments = value.get_params(deep=False)
        state = {
            name: item
            for name, item in sorted(vars(value).items())
            if name not in arguments and not name.startswith("_cached")
        }
        if (requests := state.get(_REQUESTS)) is not None:
            methods = (method for method in _ROUTED if hasattr(value, f"set_{method}_request"))
            state[_REQUESTS] = {
                method: dict(getattr(requests, method).requests) for method in methods
            }
        return {"estimator": [kind.__name__, named(arguments), named(state)]}
    if isinstance(value, BaseEstimator) and kernel_class(kind.__name__) is kind:
        return {"kernel": [kind.__name__, named(value.get_params(deep=False))]}
    if hasattr(value, "get_n_splits") and _splitter_class(kind.__name__) is kind:
        held = vars(value) | getattr(value, "cvargs", {})
        arguments = {name: held[name] for name in inspect.signature(kind).parameters}
        return {"splitter": [kind.__name__, named(arguments)]}
    raise TypeError(
        f"A model file holds data and no code, so it cannot hold {where}, which is a "
        f"{kind.__name__}. Pickle can, for use with the same versions of the same packages."
    )


def decode(tree: Any, take_bytes: Callable[[int], np.ndarray], depth: int = 0) -> Any:
    """The value of a tree. A tree that `encode` cannot have written raises some exception."""
    _check_depth(depth)

    def inner(item: Any) -> Any:
        return decode(item, take_bytes, depth + 1)

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: inner(item) for name, item in items.items()}

    if isinstance(tree, list):
        return [inner(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    match list(tree.items()):
        case [("float", "inf" | "-inf" | "nan" as text)]:
            return float(text)
        case [("tuple", [*items])]:
            return tuple(inner(item) for item in items)
        case [("dict", [*pairs])]:
            return {inner(key): inner(item) for key, item in pairs}
        case [("scalar", array)]:
            return inner(array).reshape(())[()]
        case [("masked", [data, mask])]:
            return np.ma.MaskedArray(inner(data), inner(mask))
        case [("objects", [[*shape], [*items]])]:
            return np.fromiter(inner(items), object, len(items)).reshape(shape)
        case [("array", [int(number), str(dtype), [*shape]])] if _DTYPE.fullmatch(dtype):
            return _array(take_bytes(number), np.dtype(dtype), shape)
        case [("sparse", [str(name), [int(rows), int(columns)], parts])]:
            return _sparse(_SPARSE[name], (rows, columns), *inner(parts))
        case [("random_state", state)]:
            return _random_state(inner(state))
        case [("record", [str(name), dict(fields)])]:
            return _known(record_class(name), name)(**named(fields))
        case [("estimator", [str(name), dict(arguments), dict(state)])]:
            return _restore(_known(public_estimator(name), name)(**named(arguments)), named(state))
        case [("kernel", [str(name), dict(arguments)])]:
            return _known(kernel_class(name), name)(**named(arguments))
        case [("splitter", [str(name), dict(arguments)])]:
            return _known(_splitter_class(name), name)(**named(arguments))
    raise ValueError(f"it holds a malformed or unknown entry, {list(tree)[:3]!r:.80}")


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"the model is nested deeper than the limit of {MAX_NESTING} levels")


def _known(found: Any, name: str) -> Any:
    if found is None:
        raise ValueError(f"it holds a {name!r:.80}, which this version of widemargin does not know")
    return found


def _splitter_class(name: str) -> Any:
    from sklearn import model_selection

    found = vars(model_selection).get(name)
    return found if isinstance(found, type) and hasattr(found, "get_n_splits") else None


def _array(raw: np.ndarray, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    if dtype.kind == "U" and raw.view("<u4").max(initial=0) > 0x10FFFF:
        raise ValueError("an array of text holds something that is no character")
    return raw.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _sparse(
    kind: Any, shape: tuple[int, int], data: np.ndarray, indices: np.ndarray, indptr: np.ndarray
) -> Any:
    if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (np.diff(indptr) < 0).any():
        raise ValueError("a sparse matrix has invalid indices")
    matrix = kind((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]) == 624:  # NumPy does not check the position
        raise ValueError("a random generator's state is invalid")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _restore(estimator: Any, state: dict[str, Any]) -> Any:
    with config_context(enable_metadata_routing=True):
        for method, requests in state.pop(_REQUESTS, {}).items():
            getattr(estimator, f"set_{method}_request")(**requests)
    for name in state:
        kind = type(estimator)
        hides_code = hasattr(kind, name) and not isinstance(getattr(kind, name), unless_set)
        if hides_code or name.startswith(("__", "_cached")) or name in vars(estimator):
            raise ValueError(f"{name!r:.80} is no fitted attribute of {kind.__name__}")
    if state:  # an estimator that is another's argument may be unfitted
        vars(estimator).update(state)
        check_number("n_features_in_", estimator.n_features_in_, 1, MAX_FEATURES, whole=True)
        estimator._check_loaded()
        if "certificate_" in state:
            _check_certificate(state["certificate_"])
    return estimator


def _check_certificate(certificate: Any) -> None:
    if not (
        isinstance(certificate, Certificate)
        and isinstance(certificate.converged, bool | np.bool_)
        and isinstance(certificate.status, str)
        and isinstance(certificate.parts, tuple)
        and all(
            isinstance(getattr(certificate, name), Real | None)
            for name in ("kkt_violation", "primal", "dual", "gap")
        )
    ):
        raise ValueError("its certificate is malformed")
    for part in certificate.parts:
        _check_certificate(part)
