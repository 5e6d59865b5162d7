"""The door: users' data is checked here, and rows leave in the normal form of `arrays`.

scikit-learn is imported only for data that is not plain arrays, as LIBSVM's programs do without it.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import Seed, check_choice, check_number
from widemargin.arrays import (
    MAX_FEATURES,
    Matrix,
    check_structure,
    distinct,
    is_dask,
    is_sparse,
    is_tensor,
    normal_form,
    on_host,
)
from widemargin.errors import warn
from widemargin.native.jit import compiled
from widemargin.native.rows import Rows
from widemargin.native.spans import SPAN_ENTRIES, map_rows, map_spans
from widemargin.native.threads import Threads

MAX_CLASSES = 2_000

_NARROW = np.float32, np.bool_, np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64


def check_rows(estimator: Any, X: Any, *, fitting: bool, keep_narrow: bool = False) -> Matrix:
    """X in normal form. A fit records its width and column names; other calls must match them.

    `keep_narrow` spares an array of float32, integers or booleans its conversion.
    """
    dtypes = (np.float64, *_NARROW) if keep_narrow and not is_sparse(X) else (np.float64,)
    is_unnamed, n_jobs = not hasattr(estimator, "feature_names_in_"), vars(estimator).get("n_jobs")
    if is_unnamed and (_is_plain(X, dtypes) or _is_plain_sparse(X)) and _is_sound(X, n_jobs):
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return (
                X if isinstance(X, np.ndarray) else type(X)((X.data, X.indices, X.indptr), X.shape)
            )
    from sklearn.utils.validation import validate_data

    refuse_dask(X, type(estimator).__name__, fitting=fitting)
    check_structure(X)
    X = _without_tensor(X, hasattr(estimator, "device"))
    rules = _ARRAY_RULES | {"dtype": dtypes}
    return normal_form(validate_data(estimator, X, reset=fitting, **rules))


def _without_tensor(X: Any, has_devices: bool) -> Any:
    """A tensor on the CPU is an array. One on a card is not fetched without a word."""
    if not is_tensor(X):
        return X
    if X.device.type != "cpu":
        remedy = f"Set device={str(X.device)!r}, or pass" if has_devices else "Pass"
        raise TypeError(f"X is a tensor on {X.device}, but this runs on the CPU. {remedy} X.cpu().")
    return on_host(X) if "strided" in str(X.layout) else X


def check_device_rows(estimator: Any, X: Any, *, fitting: bool) -> bool:
    """Whether X can go to a device as it is. Then it has had all checks but that it is finite."""
    if not (is_tensor(X) or _is_plain(X, (np.float64, *_NARROW))):
        return False
    if X.ndim != 2 or 0 in X.shape or "complex" in str(X.dtype):
        raise ValueError(
            f"X is a tensor of {X.dtype} with shape {tuple(X.shape)}, but it must be real, with a "
            "row for each sample and a column for each feature."
        )
    from sklearn.utils.validation import validate_data

    validate_data(estimator, np.broadcast_to(0, X.shape), reset=fitting, skip_check_array=True)
    return True


def lacks_only_finite_check(estimator: Any, X: Any) -> bool:
    """Whether a fitted estimator's `check_rows` would return X itself, provided it is finite."""
    is_unnamed = not hasattr(estimator, "feature_names_in_")
    return is_unnamed and _is_plain(X) and X.shape[1] == getattr(estimator, "n_features_in_", None)


def as_rows(X: Any) -> Matrix:
    """X in normal form, where there is no estimator to match."""
    if _is_plain(X) and _is_sound(X, 1):
        return X
    from sklearn.utils.validation import check_array

    refuse_dask(X, "This function")
    check_structure(X)
    return normal_form(check_array(X, input_name="X", **_ARRAY_RULES))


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


def _is_plain(X: Any, dtypes: tuple[type, ...] = (np.float64,)) -> bool:
    """Whether X is laid out in normal form. The full check costs more than a small prediction."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size
    return bool(is_matrix and X.dtype in dtypes and X.flags.carray)


def _is_plain_sparse(X: Any) -> bool:
    """Whether X is CSR whose rows compiled code can safely look at."""
    if type(X) not in (sp.csr_array, sp.csr_matrix) or X.ndim != 2 or X.shape[1] > MAX_FEATURES:
        return False
    values, columns, starts = parts = X.data, X.indices, X.indptr
    return bool(
        all(type(part) is np.ndarray and part.ndim == 1 and part.flags.carray for part in parts)
        and (values.dtype, columns.dtype, starts.dtype) == (np.float64, np.int32, np.int32)
        and len(starts) == X.shape[0] + 1
        and 0 == starts[0] < starts[-1] == len(values) == len(columns)
        and (starts[:-1] <= starts[1:]).all()
    )


def _is_sound(X: Matrix, n_jobs: int | None) -> bool:
    """Whether its values are finite, and any indices are those of normal form."""

    def is_finite(span: slice) -> bool:
        return np.count_nonzero(np.isfinite(part := X[span])) == part.size

    is_small = X.size < 8 * SPAN_ENTRIES  # starting threads would take longer
    if is_small and not is_sparse(X):
        return is_finite(slice(None))
    with Threads(1 if is_small else n_jobs) as threads:
        if is_sparse(X):
            return bool(map_rows(_are_sound, X, threads).all())
        return all(map_spans(is_finite, X.shape[0], X.size, threads))


@compiled
def _are_sound(rows: Rows) -> np.ndarray:
    verdicts = np.empty(len(rows.starts) - 1, np.bool_)
    for i in range(len(verdicts)):
        is_sound, last = True, np.int64(-1)
        for k in range(rows.starts[i], rows.starts[i + 1]):
            column = np.int64(rows.columns[k])
            is_sound &= (last < column) & (abs(rows.values[k]) < np.inf)
            last = column
        verdicts[i] = is_sound & (last < rows.width)
    return verdicts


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


def require_y(estimator: Any, y: object) -> None:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )


def _check_column(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    require_y(estimator, y)
    _refuse_lone_dask("y", y)
    y = on_host(y)
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "biufU":
        from sklearn.utils.validation import column_or_1d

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


def check_labels(
    estimator: Any, y: Any, n_rows: int, may_be_distinct: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, of which there are at least two, and each row's index among them.

    `may_be_distinct` is for a list of labels, which would otherwise pass for a column of IDs.
    """
    y = _check_column(estimator, y, n_rows)
    if y.dtype.kind == "f":
        _check_finite("y", y)
        if (y != np.floor(y)).any():
            raise ValueError(
                f"Unknown label type: continuous. y holds {y[y != np.floor(y)][0]}, which is no "
                "class label: for a numeric target use regression, such as SVR."
            )
    try:
        classes = distinct(y) if y.dtype.kind in "iuf" else np.unique(y)
        codes = classes.searchsorted(y)
    except TypeError:
        raise ValueError("y has missing labels, or mixes text with numbers.") from None
    if y.dtype.kind not in "biufU":
        from sklearn.utils.multiclass import type_of_target

        type_of_target(classes, input_name="y", raise_unknown=True)
    if len(classes) < 2:
        has = f"only one class, {classes[0]}" if len(classes) else "no rows"
        raise ValueError(f"y has {has}; a classifier needs at least two.")
    if len(classes) > MAX_CLASSES or (len(classes) == n_rows > 200 and not may_be_distinct):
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
    weights = np.asarray(on_host(sample_weight)).astype(np.float64)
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


def random_state_of(seed: Seed) -> np.random.RandomState:
    if isinstance(seed, np.random.RandomState):
        return seed
    from sklearn.utils import check_random_state

    return check_random_state(seed)


def _check_finite(name: str, values: np.ndarray) -> None:
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:
        row = finite.argmin()
        fault = "NaN" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"Input {name} contains {fault}, first in row {row}.")


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    """Each row's group, numbered from 0."""
    groups = np.asarray(on_host(groups))
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {groups.shape}, but X has {n_rows} rows.")
    try:
        names, numbers = np.unique(groups.ravel(), return_inverse=True)
        if (names == names).all():  # NaN is not
            return numbers
    except TypeError:
        pass
    raise ValueError("groups has missing values, or mixes text with numbers.")
