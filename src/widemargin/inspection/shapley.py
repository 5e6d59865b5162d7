"""`explain`: which way each kind of model gets its Shapley values."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_outlier_detector, is_regressor

from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.estimator import Model, model_of
from widemargin.formula import Factor, Profile, Term
from widemargin.inspection.explanation import Explanation
from widemargin.inspection.players import Players
from widemargin.inspection.product_shares import MEASURES, add_product_shares
from widemargin.inspection.sampled_shares import sample_shares
from widemargin.models.kernel import KernelModel
from widemargin.multiclass import class_pairs
from widemargin.native.threads import Threads

MAX_VALUES = 250_000_000
_VALUES_AT_ONCE = 2**20


def explain(model: Any, X: Any, background: Any = None) -> Explanation:
    """How far each column moved each row's score from a typical one, as Shapley values.

    The score is `decision_function`, or a regressor's `predict`. With more than two classes, it is
    that of each binary problem. A row's values add up to its score less the mean score of the
    background rows.

    The values are interventional. A set of columns is worth the mean score of the background rows
    when they take the row's values in those columns. A column's Shapley value is what it adds to
    that worth, averaged over all orders of the columns. So they describe the model, and not causes
    in the world.

    They are exact for linear models; for the linear, RBF, Laplacian and chi-squared kernels; for
    products of the last three; and for sums of all those. For other kernels they are sampled, and
    come with standard errors. Precomputed kernels and kernels on strings are refused.

    Parameters
    ----------
    model : estimator
        A fitted estimator of widemargin. It may stand in a `TableModel`, a `Thresholded`, a search,
        an `SVMRFE`, or a pipeline whose steps scale, fill or select single columns. Columns that it
        does not use get the value 0. A table's category or text counts as one column.
    X : array-like, sparse matrix or table
        The rows to explain, as `predict` takes them. The result may have up to 250 million values.
    background : array-like, sparse matrix or table, default=None
        Typical rows to compare with, in the same form as X. Time grows with their number, and a few
        dozen usually do. None is `model.background_`, which a `TableModel` or a model from the
        command line keeps. Any other model needs them given.

    Returns
    -------
    Explanation
        With `values`, `base`, `names`, `exact`, `error` and `outputs`. Print it for a summary.

    References
    ----------
    S. M. Lundberg and S.-I. Lee, "A Unified Approach to Interpreting Model Predictions", NIPS 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_breast_cancer
    >>> from widemargin import SVC, TableModel, explain
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = TableModel(SVC()).fit(X, y)
    >>> result = explain(model, X[:3])
    >>> result.values.shape, result.exact
    ((3, 30), True)
    >>> np.allclose(result.base + result.values.sum(axis=1), model.decision_function(X[:3]))
    True
    """
    players = Players(model)
    frozen, n_jobs = model_of(players.estimator), getattr(players.estimator, "n_jobs", None)
    if isinstance(frozen, KernelModel) and frozen.formula is None and frozen.function is None:
        raise ValueError("explain needs features, which a precomputed kernel does not have.")

    def score(rows: Matrix) -> np.ndarray:
        if isinstance(frozen, KernelModel):
            return frozen.scores(rows, n_jobs=n_jobs)
        return frozen.scores(rows).reshape(rows.shape[0], -1)

    rows, typical = players.features(X), players.background(background)
    base = score(typical).mean(axis=0)
    shape = rows.shape[0], len(players.names), len(base)
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(
            "{:,} rows, {:,} columns and {:,} scores ".format(*shape)
            + f"exceed the limit of {MAX_VALUES:,} values. Explain fewer rows at a time."
        )
    score(rows)  # refuses what the kernel cannot take
    values, error = np.zeros(shape), np.zeros(shape)
    if exact := has_exact_shares(frozen):
        with Threads(n_jobs) as threads:
            _add_exact_shares(values, frozen, rows, typical, players.owners, threads)
    else:
        sample_shares(values, error, frozen, rows, typical, players.owners, n_jobs)
    if players.table is not None and is_regressor(players.estimator):
        for array in (values, base, error):
            array *= players.table.target_scale_
        base += players.table.target_mean_
    if len(base) == 1:
        values, base, error = values[..., 0], base.item(), error[..., 0]
    is_detector = is_outlier_detector(players.estimator)
    outputs = ("inside vs outside",) if is_detector else _outputs(frozen, shape[2])
    classes = np.array([-1, 1]) if is_detector else frozen.classes
    return Explanation(
        values, base, players.names, exact, error, outputs, classes, frozen.has_pairs
    )


def _outputs(model: Model, count: int) -> tuple[str, ...]:
    if model.classes is None:
        return ("the prediction",) if count == 1 else tuple(f"target {k}" for k in range(count))
    if model.n_classes == 2:
        return (f"{model.classes[1]} vs {model.classes[0]}",)
    if not model.has_pairs:
        return tuple(f"{label} vs the rest" for label in model.classes)
    firsts, seconds = (model.classes[side] for side in class_pairs(model.n_classes))
    return tuple(f"{first} vs {second}" for first, second in zip(firsts, seconds, strict=True))


def has_exact_shares(model: Model) -> bool:
    if not isinstance(model, KernelModel):
        return True
    return model.formula is not None and all(
        _is_linear(factors) or all(map(_is_product, factors))
        for _, factors in map(_without_ones, model.formula.terms)
    )


def _add_exact_shares(
    values: np.ndarray,
    model: Model,
    rows: Matrix,
    background: Matrix,
    owners: np.ndarray,
    threads: Threads,
) -> None:
    """Shapley values are linear in the score, so those of its terms add up."""
    if not isinstance(model, KernelModel):
        _add_linear_shares(values, model.normals, rows, background, owners)
        return
    assert model.formula is not None
    slope, products = 0.0, []
    for weight, factors in map(_without_ones, model.formula.terms):
        if _is_linear(factors):
            slope += weight * factors[0].gamma
        elif factors:
            sums = [sum(f.gamma for f in factors if f.form.measure is each) for each in MEASURES]
            products.append((weight, np.array(sums, float)))
    if slope and len(model.support):
        _add_linear_shares(values, slope * model.hyperplanes.normals(), rows, background, owners)
    for weight, rates in products:
        vectors, weights = model.support_vectors, weight * model.weights
        add_product_shares(values, rates, vectors, weights, rows, background, owners, threads)


def _without_ones(term: Term) -> Term:
    """A polynomial of degree 0 is the constant 1."""
    return Term(term.weight, tuple(factor for factor in term.factors if factor.degree))


def _is_linear(factors: tuple[Factor, ...]) -> bool:
    return len(factors) == 1 and factors[0].name in ("linear", "poly") and factors[0].degree == 1


def _is_product(factor: Factor) -> bool:
    """Whether it is a product of one factor for each feature."""
    return factor.form.profile is Profile.DECAY and factor.form.measure in MEASURES


def _add_linear_shares(
    values: np.ndarray, normals: Matrix, rows: Matrix, background: Matrix, owners: np.ndarray
) -> None:
    """A feature's share is w (x - mean). `normals` has a line of w for each score."""
    n_rows, n_columns, n_scores = values.shape
    w = sp.coo_array(normals)
    places = w.col, owners[w.col] * n_scores + w.row
    to_values = sp.csr_array((w.data, places), shape=(len(owners), n_columns * n_scores))
    mean = np.asarray(background.mean(axis=0)).reshape(1, -1)
    of_mean, step = mean @ to_values, _VALUES_AT_ONCE // max(to_values.shape) + 1
    for start in range(0, n_rows, step):
        part = rows[start : start + step]
        if is_sparse(part):
            shares = as_array(part @ to_values) - of_mean
        else:  # subtracting first loses no digits to a common offset
            shares = (part - mean) @ to_values
        values[start : start + step] += shares.reshape(-1, n_columns, n_scores)
