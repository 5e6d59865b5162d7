"""One outer fold of `nested_cv`: a fit to its training rows, and the scores on the others."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor
from sklearn.utils import get_tags

from widemargin.arrays import take
from widemargin.scoring.metrics import apply_scorer, is_stock
from widemargin.scoring.responses import Responses
from widemargin.selection.choices import is_table_model
from widemargin.selection.metadata import fit_copy


@dataclass(frozen=True, eq=False)
class OuterFold:
    """`train` and `test` are row numbers. `metadata` has "sample_weight" and "groups" where they
    are given; it and each `y` are of all rows."""

    estimator: Any
    train: np.ndarray
    test: np.ndarray
    X_train: Any
    X_test: Any
    metadata: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, estimator: Any, X: Any, train: np.ndarray, test: np.ndarray, metadata: dict[str, Any]
    ) -> Self:
        columns = train if get_tags(estimator).input_tags.pairwise else None
        parts = take(X, train, columns), take(X, test, columns)
        return cls(estimator, train, test, *parts, metadata)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return self.metadata["sample_weight"][rows] if "sample_weight" in self.metadata else None

    def fit(self, y: Any, must_weigh: bool = True) -> Any:
        metadata = {name: values[self.train] for name, values in self.metadata.items()}
        return fit_copy(self.estimator, self.X_train, take(y, self.train), metadata, must_weigh)

    def responses(self, model: Any) -> Responses | None:
        """Those for the held-out rows. None from a model that predicts nothing."""
        if not hasattr(model, "predict"):
            return None
        X = self.X_test
        if is_table_model(model) and not is_regressor(model):  # encode the rows only once
            model, X = model.estimator_, model.transform(X)
        responses = Responses.of(model, X)
        if is_outlier_detector(model):
            return replace(responses, classes_=np.array([-1, 1]))
        return responses

    def score(self, metric: Any, model: Any, responses: Responses | None, y: Any) -> float:
        # A model's own `score` may be by any metric, as a tuner's is.
        is_own = metric is None and hasattr(model, "score") and not is_table_model(model)
        asked = model if responses is None or is_own or not is_stock(metric) else responses
        return apply_scorer(metric, asked, self.X_test, take(y, self.test), self.weights(self.test))
