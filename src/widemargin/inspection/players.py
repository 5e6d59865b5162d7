"""A model's own columns, as the players of a game over its estimator's features."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Matrix
from widemargin.estimator import Estimator, model_of
from widemargin.inspection.wrappers import unwrap
from widemargin.validation import check_rows, refuse_dask

MAX_COLUMNS = 2**24

# Each of their features depends on one column alone, and is named after it.
_COLUMNWISE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    SimpleImputer,
)


class Players:
    """The way from a fitted model's input to the features of the estimator at its end.

    Attributes
    ----------
    estimator : that estimator.
    table : the `TableModel` on the way, or None.
    names : those of the input's columns.
    owners : for each feature, the column that it comes from. They ascend.
    """

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        steps, self.estimator = unwrap(model)
        if not isinstance(self.estimator, Estimator):
            raise TypeError(
                f"explain needs an estimator of widemargin, and {type(self.estimator).__name__} "
                "is not one. widemargin.io.from_sklearn converts scikit-learn's SVMs."
            )
        if hasattr(self.estimator, "cv_results_"):
            raise ValueError("This search has kept no model to explain: fit it with refit=True.")
        if _takes_objects(self.estimator):
            raise ValueError("explain needs columns, and this model's kernel takes whole objects.")
        self._model, self._steps = model, list(steps)
        first = self._steps[0] if self._steps else self.estimator
        self.table = first if hasattr(first, "columns_") else None
        self._steps = self._steps[self.table is not None :]
        sources = [_sources(step) for step in self._steps]
        if self.table is None:
            self.names, widths = _input_names(first), [1]
        else:
            self.names = np.array([column.name for column in first.columns_], object)
            widths = [column.width for column in first.columns_]
        self.owners = np.arange(len(self.names)).repeat(widths)
        for chosen in sources:
            self.owners = self.owners[chosen]

    def features(self, X: Any) -> Matrix:
        """Those of rows that are given as to the model."""
        refuse_dask(X, "explain")
        return self._after_table(X if self.table is None else self.table.transform(X))

    def background(self, rows: Any) -> Matrix:
        """The features of these rows, or if they are None, of those that the model has kept."""
        if rows is not None:
            try:
                return self.features(rows)
            except ValueError as error:
                raise ValueError(f"background must be rows like those of X. {error}") from None
        keeper = self._model if self.table is None else self.table
        if getattr(keeper, "background_", None) is None:
            raise ValueError(
                f"This {type(self._model).__name__} keeps no typical rows to compare with. Pass "
                "some training rows as background, or train it again as a TableModel or from the "
                "command line."
            )
        return self._after_table(keeper.background_)

    def _after_table(self, X: Any) -> Matrix:
        for step in self._steps:
            X = step.transform(X)
        return check_rows(self.estimator, X, fitting=False)


def _takes_objects(estimator: Estimator) -> bool:
    """Such as strings or sets, of which a model of a `Kernel` keeps a list."""
    if (rows := getattr(model_of(estimator), "training_rows", None)) is None:
        return False
    return not hasattr(estimator, "n_features_in_") or len(getattr(rows, "shape", ())) != 2


def _input_names(step: Any) -> np.ndarray:
    if hasattr(step, "feature_names_in_"):
        return np.array(step.feature_names_in_, object)
    if step.n_features_in_ > MAX_COLUMNS:
        raise ValueError(
            f"The model has {step.n_features_in_:,} columns, and explain gives a value to at most "
            f"{MAX_COLUMNS:,}. Drop the empty ones, or hash to fewer."
        )
    return np.array([f"x{place}" for place in range(step.n_features_in_)], object)


def _sources(step: Any) -> np.ndarray:
    """For each output of a step, the input that it comes from."""
    if hasattr(step, "get_support"):
        return step.get_support(indices=True)
    if type(step) not in _COLUMNWISE or getattr(step, "add_indicator", False):
        raise ValueError(
            f"explain cannot see through {type(step).__name__}, only through steps that scale, "
            "fill or select single columns. Explain the later steps on its output, or let a "
            "TableModel do the encoding."
        )
    places = {name: place for place, name in enumerate(_input_names(step))}
    return np.array([places[name] for name in step.get_feature_names_out()], int)
