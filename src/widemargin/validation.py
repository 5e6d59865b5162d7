"""The door: arguments and data are checked here, and leave in the form that compiled code takes.

That form is float64, and either a C-ordered array or a CSR matrix with sorted, distinct indices.
Compiled code has no bounds checks, so nothing may reach it by another way.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from widemargin.errors import warn

Matrix = Any  # a NumPy array or a SciPy CSR matrix; SciPy ships no types

MAX_CLASSES = 2_000
MAX_FEATURES = 2**31 - 1


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    whole: bool = False,
    infinite: bool = False,
) -> None:
    """Require low <= value <= high, or low < value with `above`."""
    kind = "an integer" if whole else "a number"
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
        raise _BadArgument(f"The {name!r} parameter must be {kind}. Got {value!r} instead.")
    number = float(value)
    in_range = (number > low if above else number >= low) and number <= high
    if not in_range or (math.isinf(number) and not infinite):
        ends = (
            "(" if above or low == -math.inf else "[",
            "]" if infinite or high < math.inf else ")",
        )
        raise _BadArgument(
            f"The {name!r} parameter must be {kind} in the range "
            f"{ends[0]}{low:g}, {high:g}{ends[1]}. Got {value!r} instead."
        )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | Integral | np.bool_ | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise _BadArgument(
            f"The {name!r} parameter must be one of {listed}. Got {value!r} instead."
        )


def check_flags(estimator: Any, *names: str) -> None:
    for name in names:
        check_choice(name, getattr(estimator, name), (True, False))


def check_controls(estimator: Any) -> None:
    """The arguments that all exact solvers share."""
    if estimator.n_jobs is not None:
        check_number("n_jobs", estimator.n_jobs, whole=True)
        if estimator.n_jobs == 0:
            raise _BadArgument("The 'n_jobs' parameter must not be 0: None takes all cores.")
    if estimator.max_time is not None:
        check_number("max_time", estimator.max_time, 0, above=True, infinite=True)
    if not isinstance(estimator.verbose, bool | np.bool_):
        check_number("verbose", estimator.verbose, 0, whole=True)
    check_flags(estimator, "warm_start")


class _BadArgument(ValueError, TypeError):
    """Both, as in scikit-learn, so that a handler written for it keeps working."""


def check_rows(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """X in normal form. A fit records its width and column names; other calls must match them."""
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return X
    refuse_dask(X, type(estimator).__name__, fitting=fitting)
    _check_structure(X)
    return _normal_form(validate_data(estimator, X, reset=fitting, **_ARRAY_RULES))


def as_rows(X: Any) -> Matrix:
    """X in normal form, where there is no estimator to match."""
    if _is_plain(X):
        return X
    refuse_dask(X, "This function")
    _check_structure(X)
    return _normal_form(check_array(X, input_name="X", **_ARRAY_RULES))


def as_array(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def refuse_dask(X: Any, who: str, *, fitting: bool = False) -> None:
    """NumPy would gather the collection without a word, however large it is."""
    if is_dask(X):
        raise TypeError(
            f"{who} cannot {'train on' if fitting else 'take'} a Dask collection. If the data fits "
            "in this machine's memory, gather it with X.compute()."
        )


def _refuse_lone_dask(name: str, column: Any) -> None:
    if is_dask(column):
        raise TypeError(f"{name} is a Dask collection, but X is not: pass {name}.compute().")


_ARRAY_RULES = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


def _is_plain(X: Any) -> bool:
    """Whether X is already in normal form. The full check costs more than a small prediction."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or not X.size:
        return False
    return bool(X.flags.carray and math.isfinite(X.min()) and math.isfinite(X.max()))


def _check_structure(X: Any) -> None:
    if not sp.issparse(X) or X.ndim != 2:
        return
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_FEATURES:,}.")
    if X.format in ("csr", "csc"):
        try:  # on a twin, as the check may replace the arrays of the matrix that it is given
            type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"X is not a valid sparse matrix: {error}.") from None


def _normal_form(X: Matrix) -> Matrix:
    if not sp.issparse(X):
        return np.require(X, requirements=("C", "A", "W"))
    X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # forgets any stale flags
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X.data, X.indices, X.indptr = (
        np.require(part, requirements=("C", "A", "W")) for part in (X.data, X.indices, X.indptr)
    )
    return X


def warn_if_misaligned(X: Any, **columns: Any) -> None:
    """Rows are matched by position, where a user of pandas may expect it by index."""
    if not hasattr(X, "iloc") or is_dask(X):
        return
    for name, column in columns.items():
        if not hasattr(column, "iloc") or is_dask(column) or column.index.equals(X.index):
            continue
        if len(column) == len(X) and column.index.isin(X.index).all():
            warn(
                f"The index of {name} has X's entries in another order, but rows are matched by "
                f"position. To match them by index, pass {name}.loc[X.index]; if the order is "
                f"right, pass {name}.to_numpy()."
            )


def _check_column(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    _refuse_lone_dask("y", y)
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "biufU":
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and y has {len(y)}."
        )
    return y


def check_targets(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    """A regressor's y, as finite float64."""
    targets = np.array(_check_column(estimator, y, n_rows), dtype=np.float64)
    _check_finite("y", targets)
    return targets


def check_labels(estimator: Any, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, of which there are at least two, and each row's index among them."""
    y = _check_column(estimator, y, n_rows)
    if y.dtype.kind == "f":
        _check_finite("y", y)
        if (y != np.floor(y)).any():
            raise ValueError(
                f"Unknown label type: continuous. y holds {y[y != np.floor(y)][0]}, which is no "
                "class label: for a numeric target use regression, such as SVR."
            )
    try:
        classes = np.unique(y)
        codes = classes.searchsorted(y)
    except TypeError:
        raise ValueError("y has missing labels, or mixes text with numbers.") from None
    if y.dtype.kind not in "biufU":
        type_of_target(classes, input_name="y", raise_unknown=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; a classifier needs at least two.")
    if len(classes) > MAX_CLASSES or (len(classes) == n_rows and n_rows > 200):
        raise ValueError(
            f"y has {len(classes):,} classes in {n_rows:,} rows: is the label an ID, or a target "
            f"for regression? The limit is {MAX_CLASSES:,} classes, and fewer than the rows."
        )
    return classes, codes


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A new array with a weight >= 0 for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    _refuse_lone_dask("sample_weight", sample_weight)
    weights = np.asarray(sample_weight).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    _check_finite("sample_weight", weights)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}; it must be >= 0.")
    if not weights.any():
        raise ValueError("Every sample weight is zero: at least one must be a non-zero number.")
    return weights


def class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The factor of each class. For "balanced", a row of weight k counts as k rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, dict):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class, so an unknown label is an error only if it looks like a slip.
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
        for label, factor in class_weight.items():
            check_number(f"class_weight[{label}]", factor, 0)
        return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    check_choice("class_weight", class_weight, ("balanced", None))
    totals = np.bincount(codes, weights, len(classes))
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.ones(len(classes)), where=totals > 0)


def _check_finite(name: str, values: np.ndarray) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = finite.argmin()
        fault = "NaN" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"Input {name} contains {fault}, first in row {row}.")


def check_stored(name: str, value: Any, shape: tuple[int | None, ...], kinds: str = "f") -> None:
    """For `_check_loaded`: require a finite array of this shape, where None is any length."""
    if not (isinstance(value, np.ndarray) or sp.issparse(value)) or value.dtype.kind not in kinds:
        raise ValueError(f"{name} is not an array of the right type")
    if value.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, value.shape, strict=True)
    ):
        raise ValueError(f"{name} has shape {value.shape}, not {shape}")
    entries = value.data if sp.issparse(value) else value
    if value.dtype.kind == "f" and not np.isfinite(entries).all():
        raise ValueError(f"{name} holds NaN or infinity")
