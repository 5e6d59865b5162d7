"""A start from the last model: its support vectors keep their multipliers, wherever they are."""

import hashlib
import pickle
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import is_sparse, length_of, normal_form, take
from widemargin.models.decision import Decision
from widemargin.models.kernel import KernelModel
from widemargin.multiclass import class_pairs, pair_numbers
from widemargin.problems.training_set import hash_rows
from widemargin.svm.fitting import Coefficients, KernelFit

_CLASS_STEP = np.uint64(0x9E3779B97F4A7C15)


def carried_over(model: KernelModel, fit: KernelFit, X: Any) -> Coefficients | None:
    """The model's weights, on the rows X and the problems of a new fit.

    Rows are known by a hash. A false match would only make a worse start.
    """
    task, decision = fit.task, fit.task.decision
    if (model.scheme, bool(model.n_classes)) != (decision.scheme, bool(decision.n_classes)):
        return None
    classes, entries = _new_classes(model, decision), sp.coo_array(model.weights)
    own_classes = classes.repeat(model.n_support)
    if (hashes := _hashes(model, fit, X)) is not None:
        rows = _find(*hashes, own_classes, entries, fit)
    elif model.shape_fit[0] == len(task.labels):  # a precomputed kernel's rows have only a place
        rows = model.support
    else:
        return None
    columns, values = _new_problems(model, classes, decision)[entries.col], entries.data
    is_kept = (rows[entries.row] >= 0) & (columns >= 0)
    rows, columns, values = rows[entries.row[is_kept]], columns[is_kept], values[is_kept]
    if (model.n_classes == 2) != (decision.n_classes == 2):  # there, the second class is positive
        values = -values
    return Coefficients(rows, columns, values, (len(task.labels), decision.n_problems))


def _new_classes(model: KernelModel, decision: Decision) -> np.ndarray:
    """The new number of each of the model's classes, or -1."""
    if model.classes is None or decision.classes is None:
        return np.zeros(1, int)
    numbers = {label: number for number, label in enumerate(decision.classes.tolist())}
    return np.array([numbers.get(label, -1) for label in model.classes.tolist()])


def _new_problems(model: KernelModel, classes: np.ndarray, decision: Decision) -> np.ndarray:
    """The same of its problems."""
    if not model.n_classes or model.scheme == "ovr":
        return classes
    first, second = (classes[side] for side in class_pairs(model.n_classes))
    pairs = pair_numbers(first, second, decision.n_classes)
    return np.where((first < 0) | (second < 0), -1, pairs)


def _hashes(model: KernelModel, fit: KernelFit, X: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Of the support vectors, and of the new rows."""
    if model.formula is not None and fit.formula is not None:
        return hash_rows(normal_form(model.support_vectors)), fit.training.hashes
    if model.function is None or fit.formula is not None:
        return None
    vectors = model.training_rows
    try:
        return _hash_any(
            vectors if model.is_blockwise else take(vectors, model.support)
        ), _hash_any(X)
    except (TypeError, AttributeError, pickle.PicklingError):  # rows that cannot be pickled
        return None


def _hash_any(X: Any) -> np.ndarray:
    if is_sparse(X):
        return hash_rows(normal_form(sp.csr_array(X, dtype=np.float64)))
    rows = np.asarray(X).tolist() if hasattr(X, "shape") and length_of(X) else X
    digests = (hashlib.blake2b(pickle.dumps(row), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), np.uint64)


def _find(
    old: np.ndarray, new: np.ndarray, classes: np.ndarray, entries: sp.coo_array, fit: KernelFit
) -> np.ndarray:
    """The new row of each support vector, or -1. Copies go to copies.

    A model does not know its targets. Among equal rows, though, the weights rise with the target.
    """
    labels, members = fit.task.labels, fit.training.members
    if fit.task.decision.n_classes:
        old, new = old + classes.astype("u8") * _CLASS_STEP, new + labels.astype("u8") * _CLASS_STEP
    members = members[np.lexsort((labels[members], new[members]))]
    weights = np.bincount(entries.row, entries.data, len(old))
    order = np.lexsort((weights, old))
    old, new, place = old[order], new[members], np.arange(len(old))
    first, stop = new.searchsorted(old), new.searchsorted(old, "right")
    from_below = first + place - old.searchsorted(old)
    from_above = stop + place - old.searchsorted(old, "right")
    found = np.clip(np.where(weights[order] < 0, from_below, from_above), first, stop - 1)
    rows = np.empty(len(old), int)
    rows[order] = np.where(first < stop, members[found], -1)
    return rows
