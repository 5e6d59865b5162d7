"""What a model said of a file's rows, gathered from its blocks, and how good that is."""

from functools import cached_property
from typing import Any

import numpy as np

from widemargin.cli.data import OUTLIERS, Data, task_for
from widemargin.errors import listing, warn
from widemargin.scoring.responses import Responses
from widemargin.scoring.scorecard import INLIER, OUTLIER, Evidence, by_class, outlier_signs
from widemargin.table import TableModel
from widemargin.table.drift import Drift, merged, sentence
from widemargin.table.target import REGRESSION, label_named, match_labels

_MOST_WARNINGS = 10


def responses_to(model: Any, data: Data, with_scores: bool) -> Responses:
    """Scores cost more than predictions, and are not always needed."""
    X = data.X
    if with_scores and isinstance(model, TableModel) and task_for(model) != REGRESSION:
        model, X = model.estimator_, model.transform(X)  # once, for all that is asked
    if with_scores:
        return Responses.of(model, X)
    return Responses(model.predict(X), classes_=getattr(model, "classes_", None))


def signs_of(labels: np.ndarray, outlier: Any, inlier: Any) -> np.ndarray | None:
    """Labels as an outlier detector predicts them, given either's label. None if it is unclear."""
    classes = np.unique(labels)
    if outlier is not None and (label := label_named(str(outlier), classes)) is not None:
        return outlier_signs(labels, label)
    if outlier is not None:  # a file may have no outlier, but then its rows have one label
        return np.ones(len(labels), int) if len(classes) == 1 else None
    if inlier is not None and (label := label_named(str(inlier), classes)) is not None:
        return np.where(labels == label, INLIER, OUTLIER)
    is_clear = len(classes) == 2 or set(classes.tolist()) <= {OUTLIER, INLIER}
    return outlier_signs(labels) if is_clear else None


class Outcomes:
    """Add all blocks, and then ask for `scores`. What matters is by default as in training."""

    def __init__(self, model: Any, positive: Any = None, scoring: str | None = None) -> None:
        self.task, self._model = task_for(model), model
        self._positive = getattr(model, "positive_", None) if positive is None else positive
        self._scoring = scoring or getattr(model, "scoring_", None)
        self._parts: list[tuple[Responses, np.ndarray, Any, Any]] = []
        self._drifts: list[Drift] = []
        self._rows = self._outliers = 0

    def add(self, data: Data, responses: Responses) -> None:
        self._rows += len(responses.predictions)
        if self.task == OUTLIERS:
            self._outliers += int(np.count_nonzero(responses.predictions == OUTLIER))
        if data.y is not None and len(data.y):
            own = by_class(responses.take(data.labelled), self._model)
            self._parts.append((own, data.y, data.weights, data.groups))

    def note_drift(self, data: Data) -> None:
        if data.is_table:
            self._drifts = merged([*self._drifts, *self._model.drift(data.X)])

    def drift(self) -> dict[str, list[Drift]]:
        """With a warning for each of the worst columns."""
        for drift in self._drifts[:_MOST_WARNINGS]:
            warn(sentence(drift))
        if (more := len(self._drifts) - _MOST_WARNINGS) > 0:
            warn(f"{more:,} more columns differ from training's, which --json lists.")
        return {"drift": self._drifts} if isinstance(self._model, TableModel) else {}

    @cached_property
    def evidence(self) -> Evidence | None:
        """None where no label is known, as an accuracy of 0 would mislead."""
        if not self._parts:
            return None
        said, *columns = zip(*self._parts, strict=True)
        y, weights, groups = (
            None if any(part is None for part in c) else np.concatenate(c) for c in columns
        )
        assert y is not None
        positive = self._positive
        if self.task == OUTLIERS:
            if (signs := signs_of(y, positive, getattr(self._model, "inlier_", None))) is None:
                labels = listing(np.unique(y).tolist())
                warn(f"The labels {labels} are not scored: give an outlier's as --positive.")
                return None
            y, positive = (signs == INLIER).astype(int), OUTLIER
        elif self.task != REGRESSION:
            y = match_labels(y, self._model.classes_)
        is_known = (y >= 0) | (self.task == REGRESSION)
        if not (is_known if weights is None else is_known * weights).any():
            return None
        return Evidence(Responses.joined(said), y, weights, groups, positive)

    def scores(self, *, is_held_out: bool = True) -> dict[str, Any]:
        scores: dict[str, Any] = {"rows": self._rows}
        if self.task == OUTLIERS:
            scores["outliers"] = self._outliers
        if self.evidence is None:
            return scores
        return scores | self.evidence.figures(self._scoring, is_held_out=is_held_out)
