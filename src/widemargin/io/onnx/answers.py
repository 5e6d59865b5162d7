"""The way through a model's wrappers, from its inputs to what it answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from widemargin.estimator import model_of
from widemargin.inspection.wrappers import has_threshold
from widemargin.io.conversion import searched
from widemargin.io.onnx.features import scaled, table_features
from widemargin.io.onnx.graph import Graph
from widemargin.io.onnx.scores import classify, raw_scores
from widemargin.io.scalers import split_pipeline
from widemargin.models.kernel import KernelModel
from widemargin.table.columns import Column
from widemargin.table.model import TableModel


class Inputs(NamedTuple):
    """Each gives a result of the graph. Numbers are float64, and categories strings."""

    matrix: Callable[[], str]
    column: Callable[[Column], str] | None = None


class Answers(NamedTuple):
    """Results of the graph. A classifier's `prediction` is the number of its class."""

    prediction: str
    scores: str | None = None
    probabilities: str | None = None
    threshold: str | None = None


def answers_of(graph: Graph, model: Any, inputs: Inputs) -> Answers:
    def of_features(estimator: Any, X: str) -> Answers:
        return answers_of(graph, estimator, Inputs(lambda: X))

    if type(model) is Pipeline:
        scalers, final = split_pipeline(model, "ONNX")
        if not scalers:
            return answers_of(graph, final, inputs)
        X = inputs.matrix()
        for scaler in scalers:
            X = scaled(graph, scaler, X)
        return of_features(final, X)
    model = searched(model)
    if isinstance(model, TableModel):
        if inputs.column is None:
            raise ValueError("ONNX cannot hold a TableModel after a step that drops column names.")
        answers = of_features(model.estimator_, table_features(graph, model, inputs.column))
        if not is_regressor(model):
            return answers
        spread = graph("Mul", answers.prediction, float(model.target_scale_))
        return Answers(graph("Add", spread, float(model.target_mean_)))
    if has_threshold(model):
        return _at_threshold(graph, model, answers_of(graph, model.estimator_, inputs))
    if hasattr(model, "get_support"):
        return of_features(model.estimator_, selected(graph, model, inputs.matrix()))
    return _of_estimator(graph, model, inputs.matrix())


def selected(graph: Graph, selector: Any, X: str) -> str:
    return graph("Gather", X, selector.get_support(indices=True), axis=1)


def _of_estimator(graph: Graph, estimator: Any, X: str) -> Answers:
    model = model_of(estimator)
    scores = raw_scores(graph, model, X)
    if is_classifier(estimator):
        return Answers(*classify(graph, estimator, model, scores))
    if isinstance(model, KernelModel) or model.coef.ndim == 1:
        scores = graph("Reshape", scores, [-1])
    if is_regressor(estimator):
        return Answers(scores)
    return Answers(graph("Where", graph("Greater", scores, 0.0), 1, -1), scores)


def _at_threshold(graph: Graph, model: Any, answers: Answers) -> Answers:
    place, cut = model.classes_.tolist().index(model.positive_), float(model.threshold_)
    if hasattr(model, "predict_proba"):
        leaning = graph("Gather", answers.probabilities, place, axis=1)
    else:
        leaning = graph("Mul", answers.scores, 1.0 if place else -1.0)
    choice = graph("Where", graph("GreaterOrEqual", leaning, cut), place, 1 - place)
    for_each_row = graph("Expand", np.array([cut]), graph("Shape", leaning))
    return answers._replace(prediction=choice, threshold=for_each_row)


def labels_of(graph: Graph, classes: np.ndarray, numbers: str) -> str:
    labels = np.array(classes.tolist())
    if labels.dtype.kind not in "biufUS":
        raise ValueError(f"ONNX cannot hold labels such as {labels[0]!r}: use numbers or text.")
    return graph("Gather", labels.astype(object) if labels.dtype.kind in "US" else labels, numbers)
