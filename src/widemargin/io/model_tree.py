"""A model as a JSON tree and a list of arrays, and back. Only whitelisted types pass either way.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object with one key, which names its type.
"""

import inspect
import math
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline

from widemargin.arguments import check_number
from widemargin.arrays import MAX_FEATURES
from widemargin.certificate import Certificate
from widemargin.estimator import changed_arguments, check_state, model_of, unless_set, with_model
from widemargin.formula import Factor, Formula, Term
from widemargin.io.catalogue import is_public_estimator, kernel_class, public_estimator
from widemargin.io.scalers import SCALERS, check_scaler
from widemargin.io.schema import record_class, record_fields
from widemargin.kernels.base import MAX_FACTORS, MAX_NESTED_FACTORS
from widemargin.linear_decision import WithLinearModel
from widemargin.models.kernel import KernelModel
from widemargin.models.linear import LinearModel
from widemargin.printing import Tabular
from widemargin.released import upgraded
from widemargin.svm.base import KernelMachine

MAX_NESTING = 100

_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<U[1-9]\d{0,5}|\|S[1-9]\d{0,5}|<[mM]8\[\w{1,2}\]")
# Where scikit-learn keeps what `set_fit_request` and `set_output` were told.
_REQUESTS, _OUTPUT = "_metadata_request", "_sklearn_output_config"
_PRIVATE = ("__", "_cached", "_frozen_model", _REQUESTS, _OUTPUT)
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
    if kind is tuple or (isinstance(value, tuple) and isinstance(value, Tabular)):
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
    if kind is Formula:
        return {"formula": _terms(value)}
    if record_class(kind.__name__) is kind:
        stored = {name: getattr(value, name) for name in record_fields(kind.__name__)}
        return {"record": [kind.__name__, named(stored)]}
    if is_public_estimator(value):
        return {"estimator": [kind.__name__, *map(named, _parts(value))]}
    if kind in SCALERS.values():
        # Only the arguments that were set, so that a scikit-learn without the others opens it too.
        parts = changed_arguments(value), *_parts(value)[1:]
        return {"scaler": [kind.__name__, *map(named, parts)]}
    if kind is Pipeline:
        steps = [[name, inner(step, name)] for name, step in value.steps]
        return {"pipeline": [steps, named(_parts(value)[1])]}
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
            kind = _known(record_class(name), name)
            if unknown := fields.keys() - record_fields(name):
                raise ValueError(f"a {name} has no field {min(unknown)!r:.80}")
            return kind(**named(fields))
        case [("formula", [_, *_] as terms)]:
            return _formula(terms, depth)
        case [("estimator", [str(name), dict(arguments), dict(attributes), dict(state)])]:
            return _estimator(name, named(arguments), named(attributes), named(state))
        case [("estimator", [str(name), dict(arguments), dict(state)])]:
            return _estimator_of_format_1(name, named(arguments), named(state))
        case [("scaler", [str(name), dict(arguments), dict(attributes), dict(state)])]:
            return _scaler(name, named(arguments), named(attributes), named(state))
        case [("pipeline", [[*steps], dict(attributes)])]:
            pipeline = Pipeline([(str(name), inner(step)) for name, step in steps])
            return _with_state(pipeline, named(attributes), {})
        case [("kernel", [str(name), dict(arguments)])]:
            return _known(kernel_class(name), name)(**named(arguments))
        case [("splitter", [str(name), dict(arguments)])]:
            return _known(_splitter_class(name), name)(**named(arguments))
    raise ValueError(f"it holds a malformed or unknown entry, {list(tree)[:3]!r:.80}")


def _parts(estimator: BaseEstimator) -> list[dict[str, Any]]:
    """An estimator's arguments, attributes and state. None of our private names is among them."""
    arguments, fitted = estimator.get_params(deep=False), {}
    if isinstance(estimator, KernelMachine | WithLinearModel) and estimator.__sklearn_is_fitted__():
        fitted["model"] = model_of(estimator)
    left_out = arguments.keys() | (fitted["model"].public.keys() if fitted else ())
    own = vars(estimator)
    if _REQUESTS in own:
        methods = (method for method in _ROUTED if hasattr(estimator, f"set_{method}_request"))
        fitted["requests"] = {
            method: dict(getattr(own[_REQUESTS], method).requests) for method in methods
        }
    if _OUTPUT in own:
        fitted["output"] = own[_OUTPUT]
    kept = sorted(name for name in own.keys() - left_out if not name.startswith(_PRIVATE))
    return [arguments, {name: own[name] for name in kept}, fitted]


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


def _terms(formula: Formula) -> list[Any]:
    def line(factor: Factor) -> list[Any]:
        return [*factor[:4], *([_terms(factor.inner)] if factor.inner else [])]

    return [[weight, list(map(line, factors))] for weight, factors in formula.terms]


def _formula(terms: list[Any], depth: int) -> Formula:
    def factor(name: str, gamma: Any, coef0: Any, degree: Any, terms: Any = None) -> Factor:
        inner = terms and _formula(terms, depth + 1)
        return Factor.checked(name, gamma=gamma, coef0=coef0, degree=degree, inner=inner)

    def term(weight: float, factors: list[list[Any]]) -> Term:
        check_number("weight", weight, 0, above=True)
        if not 0 < len(factors) <= MAX_FACTORS:
            raise ValueError("a term of its kernel has no factor, or too many")
        return Term(float(weight), tuple(factor(*each) for each in factors))

    _check_depth(depth)
    formula = Formula(tuple(term(*each) for each in terms))
    if formula.size > MAX_NESTED_FACTORS:
        raise ValueError("its kernel has too many factors")
    return formula


def _with_state(estimator: Any, attributes: dict[str, Any], state: dict[str, Any]) -> Any:
    kind = type(estimator)
    with config_context(enable_metadata_routing=True):
        for method, requests in state.get("requests", {}).items():
            getattr(estimator, f"set_{method}_request")(**requests)
    if "output" in state:
        estimator.set_output(**state["output"])
    for key in attributes:
        hides_code = hasattr(kind, key) and not isinstance(getattr(kind, key), unless_set)
        if hides_code or key.startswith(_PRIVATE) or key in vars(estimator):
            raise ValueError(f"{key!r:.80} is no fitted attribute of {kind.__name__}")
    vars(estimator).update(attributes)
    return estimator


def _scaler(
    name: str, arguments: dict[str, Any], attributes: dict[str, Any], state: dict[str, Any]
) -> Any:
    scaler = _with_state(_known(SCALERS.get(name), name)(**arguments), attributes, state)
    if attributes:
        check_scaler(scaler)
    return scaler


def _estimator(
    name: str, arguments: dict[str, Any], attributes: dict[str, Any], state: dict[str, Any]
) -> Any:
    kind = _known(public_estimator(name), name)
    estimator = _with_state(kind(**arguments), attributes, state)
    if (model := state.get("model")) is not None:
        if type(model) is not (KernelModel if issubclass(kind, KernelMachine) else LinearModel):
            raise ValueError(f"its model is not that of a {name}")
        if (model.classes is not None) != is_classifier(estimator):
            raise ValueError(f"its model's classes do not suit a {name}")
        with_model(estimator, model, n_features_in_=estimator.n_features_in_)
    if any(key.endswith("_") for key in attributes):  # another's argument may be unfitted
        check_number("n_features_in_", estimator.n_features_in_, 1, MAX_FEATURES, whole=True)
        check_state(estimator)
        if "certificate_" in attributes:
            _check_certificate(attributes["certificate_"])
    return estimator


def _estimator_of_format_1(name: str, arguments: dict[str, Any], attributes: dict[str, Any]) -> Any:
    """Format 1 had all attributes in one heap, private ones too."""
    attributes = upgraded(attributes)
    parts = {"requests": _REQUESTS, "output": _OUTPUT, "model": "_frozen_model"}
    state = {part: attributes.pop(key) for part, key in parts.items() if key in attributes}
    return _estimator(name, arguments, attributes, state)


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
