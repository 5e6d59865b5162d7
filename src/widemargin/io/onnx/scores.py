"""The part of a graph that gives an estimator's scores, class and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.estimator import Model
from widemargin.formula import Factor, Formula, Measure, Profile, RowSizes, matern_coefficients
from widemargin.io.machine import libsvm_sign
from widemargin.io.onnx.graph import DOUBLE, Graph
from widemargin.models.calibration import LEAST_PROBABILITY
from widemargin.models.kernel import KernelModel
from widemargin.models.linear import LinearModel
from widemargin.multiclass import class_pairs


def raw_scores(graph: Graph, model: Model, X: str) -> str:
    """A column for each problem."""
    return graph("Add", _sums(graph, model, X), np.asarray(model.intercept, np.float64))


def _sums(graph: Graph, model: Model, X: str) -> str:
    if isinstance(model, LinearModel):
        return graph("MatMul", X, model.normals.T)
    if model.formula is None:
        kernel = f"the kernel {model.function!r:.80}" if model.is_blockwise else None
        raise ValueError(f"ONNX cannot hold {kernel or 'a precomputed or a callable kernel'}.")
    if model.is_linear:
        return graph("MatMul", X, graph.dense(model.hyperplanes.normals()).T)
    if not len(model.support):
        return graph("MatMul", X, np.zeros((model.n_features, model.n_problems)))
    vectors = graph.dense(model.support_vectors)
    values = _combined(graph, model.formula, lambda each: _kernel_values(graph, each, X, vectors))
    return graph("MatMul", values, model.weights)


def _combined(graph: Graph, formula: Formula, values_of: Callable[[Factor], Any]) -> Any:
    total = None
    for term in formula.terms:
        product: Any = float(term.weight)
        for values in map(values_of, term.factors):
            product = values if product == 1 else graph("Mul", product, values)
        total = product if total is None else graph("Add", total, product)
    return total


def _kernel_values(graph: Graph, factor: Factor, X: str, vectors: np.ndarray) -> str:
    measure, profile = factor.form.measure, factor.form.profile
    if factor.inner:
        own = graph("Sqrt", _diagonal(graph, factor, X))
        return graph("Mul", own, np.sqrt(factor.diagonal(RowSizes(np.square(vectors).sum(1), 0))))
    if measure is Measure.TANIMOTO:
        shared, norms = graph("MatMul", X, vectors.T), np.square(vectors).sum(axis=1)
        either = graph("Sub", graph("Add", graph.reduce("SumSquare", X), norms), shared)
        return graph("Where", graph("Greater", either, 0.0), graph("Div", shared, either), 1.0)
    if measure not in (Measure.DOT, Measure.SQUARED):
        raise ValueError(
            f"ONNX cannot hold the {factor.name} kernel: it has no operator for the "
            f"{measure.value} that fits in memory."
        )
    if measure is Measure.DOT:
        u = graph("Add", graph("MatMul", X, factor.gamma * vectors.T), factor.coef0)
    else:
        centre = vectors.mean(axis=0)  # large offsets would cancel the distances' digits
        X, vectors = graph("Sub", X, centre), vectors - centre
        # The squared norms join the product, which spares passes over rows × vectors values.
        X = graph(
            "Pad", graph("Concat", X, graph.reduce("SumSquare", X), axis=1), [0, 0, 0, 1], 1.0
        )
        theirs = np.square(vectors).sum(axis=1)
        lines = factor.gamma * np.vstack([-2 * vectors.T, np.ones(len(vectors)), theirs])
        lines[-1] += factor.coef0
        if profile is Profile.DECAY:
            return graph("Exp", graph("MatMul", X, -lines))
        u = graph("MatMul", X, lines)
    return _profile(graph, factor, u)


def _diagonal(graph: Graph, factor: Factor, X: str) -> Any:
    """As `factor.diagonal`: a column, or a number."""
    if factor.inner:
        own = _combined(graph, factor.inner, lambda each: _diagonal(graph, each, X))
        return graph("Where", graph("Greater", own, 1e-300), graph("Div", 1.0, own), 0.0)
    if factor.form.measure is not Measure.DOT:
        return 1.0
    scaled = graph("Mul", graph.reduce("SumSquare", X), factor.gamma)
    return _profile(graph, factor, graph("Add", scaled, factor.coef0))


def _profile(graph: Graph, factor: Factor, u: str) -> str:
    match profile := factor.form.profile:
        case Profile.MATERN:
            r, (linear, square) = (
                graph("Sqrt", graph("Max", u, 0.0)),
                matern_coefficients(factor.degree),
            )
            rising = graph("Mul", r, graph("Add", graph("Mul", r, square), linear))
            return graph("Mul", graph("Add", rising, 1.0), graph("Exp", graph("Neg", r)))
        case Profile.IDENTITY:
            return u
        case Profile.POWER:
            return graph("Pow", u, float(factor.degree))
        case Profile.TANH:
            return graph("Tanh", u)
    raise ValueError(f"ONNX cannot hold a {factor.name} kernel: it has no {profile.value} here.")


def classify(graph: Graph, estimator: Any, model: Model, raw: str) -> tuple[str, str, str | None]:
    """The number of each row's class, its `decision_function`, and any probabilities."""
    n_classes, scheme, is_kernel = model.n_classes, model.scheme, isinstance(model, KernelModel)
    if model.has_weight is not None:
        raise ValueError("ONNX cannot hold a class that had no weight in the fit: drop its rows.")
    if n_classes == 2:
        scores = graph("Reshape", raw, [-1])
        is_second = graph("GreaterOrEqual" if is_kernel else "Greater", scores, 0.0)
        choice = graph("Where", is_second, 1, 0)
    else:
        ranking = scores = raw if scheme == "ovr" else _class_scores(graph, raw, n_classes, scheme)
        if is_kernel and scheme == "ovo" and not estimator.break_ties:
            ranking = _votes(graph, graph("Greater", raw, 0.0), n_classes)
        if is_kernel and estimator.decision_function_shape == "ovo":
            scores = raw
        choice = graph("ArgMax", ranking, axis=1, keepdims=0)
    if isinstance(model, LinearModel) and hasattr(estimator, "predict_proba"):
        return choice, scores, _logistic(graph, model, raw)
    if isinstance(model, LinearModel) or not len(model.probA):
        return choice, scores, None
    slopes = libsvm_sign(n_classes) * model.probA
    wins = _sigmoid(graph, graph("Add", graph("Mul", raw, slopes), model.probB))
    probabilities = _of_classes(graph, model, _clipped(graph, wins))
    if model.most_probable:
        choice = graph("ArgMax", probabilities, axis=1, keepdims=0)
    return choice, scores, probabilities


def _pair_signs(n_classes: int) -> np.ndarray:
    """A row for each pair, with +1 at its first class and -1 at its second."""
    first, second = class_pairs(n_classes)
    return np.eye(n_classes)[first] - np.eye(n_classes)[second]


def _votes(graph: Graph, first_wins: str, n_classes: int) -> str:
    gains = graph("MatMul", graph("Cast", first_wins, to=DOUBLE), _pair_signs(n_classes))
    return graph("Add", gains, np.arange(n_classes, dtype=np.float64))  # if all seconds had won


def _class_scores(graph: Graph, raw: str, n_classes: int, scheme: str) -> str:
    """As `multiclass.class_scores`."""
    sums = graph("MatMul", raw, _pair_signs(n_classes))
    if scheme == "ovo_sum":
        return sums
    tie_breaks = graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0))
    return graph("Add", _votes(graph, graph("GreaterOrEqual", raw, 0.0), n_classes), tie_breaks)


def _sigmoid(graph: Graph, log_odds_against: str) -> str:
    odds_against = graph("Exp", graph("Min", log_odds_against, 700.0))
    return graph("Div", 1.0, graph("Add", odds_against, 1.0))


def _clipped(graph: Graph, wins: str) -> str:
    return graph("Min", graph("Max", wins, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)


def _logistic(graph: Graph, model: LinearModel, raw: str) -> str:
    """As `LinearModel.probabilities`."""
    if model.n_classes == 2:
        return _sigmoid(graph, graph("Mul", raw, [1.0, -1.0]))
    wins = _sigmoid(graph, graph("Neg", raw))
    return _of_classes(graph, model, _clipped(graph, wins) if model.has_pairs else wins)


def _of_classes(graph: Graph, model: Model, wins: str) -> str:
    """The probability of each class, from that of each problem's first."""
    if model.scheme != "ovr":
        both = graph("Concat", wins, graph("Sub", 1.0, wins), axis=1)
        wins = both if model.n_classes == 2 else _coupled(graph, both, model.n_classes)
    return graph("Div", wins, graph.reduce("Sum", wins))


def _coupled(graph: Graph, both: str, k: int) -> str:
    """The system of `calibration.couple`, which needs no pivoting, by Gauss-Jordan elimination."""
    first, second = class_pairs(k)
    places, identity = np.zeros((k, k), np.int64), np.eye(k)
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    r = graph("Mul", graph("Gather", both, places, axis=1), 1 - identity)
    system = graph("Sub", 1.0, graph("Mul", r, graph("Transpose", r, perm=[0, 2, 1])))
    system = graph("Add", system, graph("Mul", graph.reduce("SumSquare", r), identity))
    system = graph("Pad", system, [0, 0, 0, 0, 0, 1], 1.0)
    for step in range(k):
        row, column = (
            graph("Gather", system, [step], axis=1),
            graph("Gather", system, [step], axis=2),
        )
        row = graph("Div", row, graph("Gather", row, [step], axis=2))
        system = graph("Sub", system, graph("Mul", graph("Sub", column, identity[:, [step]]), row))
    return graph("Max", graph("Gather", system, k, axis=2), 1e-300)
