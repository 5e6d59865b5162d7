"""An estimator behind a table's preprocessing."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

import widemargin
from widemargin.arguments import check_choice, check_number
from widemargin.arrays import Matrix, as_array, is_sparse
from widemargin.certificate import Certificate
from widemargin.errors import listing
from widemargin.estimator import unless_set
from widemargin.inspection.background import is_linear, typical_rows
from widemargin.inspection.wrappers import unwrap
from widemargin.scoring.metrics import UnscaledScorer
from widemargin.svm.base import fit_in_groups
from widemargin.table.cells import Cells, decimal_mark
from widemargin.table.columns import (
    ID_LIKE,
    KINDS,
    Column,
    check_column,
    features,
    fit_columns,
    fitting_mark,
    is_wide,
    scaling,
)
from widemargin.table.drift import drift_of, merged
from widemargin.table.frames import named_columns
from widemargin.table.records import RecordReader, as_records, columns_of, refuse_partial
from widemargin.table.slabs import scaled_side_by_side
from widemargin.table.spelling import find_name
from widemargin.table.target import REGRESSION, task_of
from widemargin.validation import check_targets, refuse_dask, require_y, warn_if_misaligned


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class TableModel(BaseEstimator):
    """An estimator that learns from a raw table, with categories, text and missing values.

    It guesses each column's kind, turns the columns into features, and fits `estimator` to those:

    - "number": standardised, with the median for a missing value.
    - "category": a 0/1 feature for each of its 1,000 commonest values. An unseen value sets none.
    - "text": the TF-IDF of its 100,000 commonest words.
    - "sequence": for DNA, RNA and proteins, the counts of substrings.
    - "ignore": IDs, dates and constant columns are left out.

    A regressor's target is standardised too, so `epsilon` is in standard deviations. Predictions
    are in the original units. All of this is learnt in `fit`, so cross-validation leaks nothing.

    A table is a pandas, polars or Arrow table, a dict of columns, a 2-D array, or a list of
    records, each of which is a dict from column names to values. After `fit`, one record will do as
    well. Columns are then matched by name, in any order, and further ones are ignored; those of an
    array are matched by position.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The model, of which a copy is fitted. None is `SVC()` or `SVR()`, as the target suggests:
        text means classes and fractions mean regression, while whole numbers are classes if they
        are few or each is common. Until it is fitted, scikit-learn takes None for a classifier and
        stratifies its folds, so give `SVR()` to cross-validate a regression on whole numbers.
    kinds : dict or None, default=None
        Maps a column's name to "number", "category", "text", "sequence" or "ignore", in place of
        the guess.
    decimal : {None, ".", ","}, default=None
        The decimal mark of numbers that are written as text, such as "1,234". None takes it from
        the table, and raises an error if that leaves it in doubt.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy, which takes the output of `transform`.
    columns_ : tuple of Column
        How each column was read. Each has a `name`, a `kind`, and a `note` of what was noticed or
        why it is ignored.
    decimal_ : str or None
        The decimal mark that was given or found, or None if there was neither.
    target_mean_ : float
        What was subtracted from a regressor's target. For any other model, 0.
    target_scale_ : float
        What a regressor's target was then divided by. For any other model, 1.
    background_ : ndarray or sparse matrix of shape (at most 32, features)
        What `explain` compares a row with: the features of up to 32 training rows, or for a linear
        model one row, the mean of all.
    classes_ : ndarray of shape (classes,)
        The labels, if `estimator_` is a classifier.
    positive_ : label or None
        The positive class, where a `Thresholded` or `widemargin train` has named one.
    certificate_ : Certificate
        That of `estimator_`, which says whether its solver reached the optimum.
    agreement_ : float
        Only on the result of `compress`: how well it agrees with the exact model.
    n_features_in_ : int
        The number of columns in training, ignored ones included.
    feature_names_in_ : ndarray of shape (columns,)
        Their names. Those of an array are "column 1", "column 2" and so on.

    Examples
    --------
    >>> from widemargin import SVC, TableModel
    >>> table = {
    ...     "age": [23, 31, None, 28, 58, 64, 71, 66],
    ...     "job": ["clerk", "nurse", "clerk", "nurse", "retired", "nurse", "retired", "retired"],
    ... }
    >>> bought = ["no", "no", "no", "no", "yes", "yes", "yes", "yes"]
    >>> model = TableModel(SVC(C=10)).fit(table, bought)
    >>> model.get_feature_names_out().tolist()
    ['age', 'job=clerk', 'job=nurse', 'job=retired']
    >>> model.predict({"job": "retired", "age": 69}).tolist()
    ['yes']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        kinds: Mapping[str, str] | None = None,
        decimal: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.kinds = kinds
        self.decimal = decimal

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        **fit_arguments: Any,
    ) -> Self:
        """Learn how to read each column, and fit a copy of the estimator to the features.

        Parameters
        ----------
        X : table
            A pandas, polars or Arrow table, a dict of columns, a list of dicts, or a 2-D array.
        y : array-like of shape (rows,), default=None
            The labels or targets. An outlier detector needs none.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts for the estimator. The scaling of columns ignores it.
        groups : array-like of shape (rows,), default=None
            The group of each row, such as its patient. If the estimator draws folds, to tune or to
            calibrate probabilities, they keep each group whole.
        **fit_arguments : dict
            Further arguments for the estimator's `fit`.

        Returns
        -------
        TableModel
            This model, fitted.
        """
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, groups=groups)
        refuse_dask(X, "TableModel", fitting=True)
        check_choice("decimal", self.decimal, (None, ".", ","))
        if not isinstance(self.kinds, Mapping | None):
            raise TypeError(f"The 'kinds' parameter must map names to kinds. Got {self.kinds!r}.")
        if not isinstance(X, Mapping) and (records := as_records(X)):
            X = columns_of(records, ())
        given = named_columns(X, [str(name) for name in self.kinds or ()])
        table = Cells.of_table(given)
        mark = self.decimal or decimal_mark(table.values())
        columns = self._fit_columns(table, mark)
        rows = _assemble(columns, table, mark)
        estimator = self._new_estimator(y)
        mean, scale = 0.0, 1.0
        if is_regressor(estimator):
            y = check_targets(self, y, rows.shape[0])
            mean, scale = float(y.mean()), float(y.std()) or 1.0
            y = (y - mean) / scale
        if sample_weight is not None:
            fit_arguments["sample_weight"] = sample_weight
        if groups is not None and (
            hasattr(estimator, "cv") or has_fit_parameter(estimator, "groups")
        ):
            fit_arguments["groups"] = groups
        scoring = getattr(estimator, "scoring", None) if is_regressor(estimator) else None
        if scoring is not None:
            estimator.scoring = UnscaledScorer.around(scoring, mean, scale)
        self.estimator_ = fit_in_groups(groups, estimator, rows, y, **fit_arguments)
        if scoring is not None:
            estimator.scoring = scoring
        for name in ("feature_names_in_", "positive_"):
            self.__dict__.pop(name, None)
        self.columns_, self.decimal_ = columns, mark
        self.target_mean_, self.target_scale_ = mean, scale
        self.background_ = typical_rows(rows, sample_weight, is_linear(self.estimator_))
        return self

    def _new_estimator(self, y: Any) -> Any:
        if self.estimator is not None:
            return clone(self.estimator)
        require_y(self, y)
        return widemargin.SVR() if task_of(np.asarray(y)) == REGRESSION else widemargin.SVC()

    def _fit_columns(self, table: dict[str, Cells], mark: str | None) -> tuple[Column, ...]:
        kinds = {}
        for wanted, kind in (self.kinds or {}).items():
            check_choice(f"kinds[{wanted}]", kind, KINDS)
            kinds[_require([str(wanted)], table)[0]] = kind
        columns = fit_columns(table, mark, kinds)
        if not any(column.width for column in columns):  # then 1, 2, 3, ... is what was measured
            serials = (c.name for c in columns if c.note == ID_LIKE and table[c.name].is_numeric)
            columns = fit_columns(table, mark, kinds | dict.fromkeys(serials, "number"))
        if not any(column.width for column in columns):
            reasons = listing(f"{column.name}: {column.note}" for column in columns)
            raise ValueError(f"No column is left to learn from: {reasons}.")
        return tuple(columns)

    def transform(self, X: Any) -> Matrix:
        """The features that `estimator_` takes.

        Parameters
        ----------
        X : table or dict
            Rows with the columns of training, or one record.

        Returns
        -------
        ndarray or sparse matrix of shape (rows, features)
            It is CSR where text or categories give many features.
        """
        if (records := as_records(X)) and (rows := self._reader().features(records)) is not None:
            return rows
        table, mark = self._cells(X)
        return _assemble(self.columns_, table, mark)

    def _reader(self) -> RecordReader:
        reader = self.__dict__.get("_cached_reader")
        if reader is None or reader.columns is not self.columns_ or reader.mark != self._mark:
            check_is_fitted(self)
            reader = RecordReader(self.columns_, needed_columns(self), self._mark)
            self._cached_reader = reader
        return reader

    @property
    def _mark(self) -> str | None:
        return self.decimal or self.decimal_

    def __getstate__(self) -> dict[str, Any]:
        return {k: value for k, value in super().__getstate__().items() if k != "_cached_reader"}

    def drift(self, X: Any) -> list[dict[str, Any]]:
        """Find what new rows hold that training did not. Their predictions are less reliable.

        Parameters
        ----------
        X : table or dict
            Rows with the columns of training, or one record.

        Returns
        -------
        list of dict
            One for each number or category column with something new, the worst first. It has the
            name under "column", some "examples", and three counts of rows: "unseen_categories";
            "new_gaps", for missing values where training had none; and "out_of_range", for numbers
            far outside the "training_range", which a number column also has.
        """
        table, mark = self._cells(X)
        found = (drift_of(c, table[c.name], mark) for c in needed_columns(self))
        return merged(filter(None, found))

    def _cells(self, X: Any) -> tuple[dict[str, Cells], str | None]:
        """The columns in use, by the names that they had in training, and their decimal mark."""
        check_is_fitted(self)
        refuse_dask(X, "TableModel")
        in_use = {column.name for column in self.columns_ if column.width}
        records = as_records(X, in_use)
        given = columns_of(records, in_use) if records else X
        given = named_columns(given, {column.name for column in self.columns_})
        if isinstance(X, np.ndarray | list) and not records and len(given) == len(self.columns_):
            given = dict(
                zip((column.name for column in self.columns_), given.values(), strict=True)
            )
        needed = {column.name for column in needed_columns(self)}
        used = [c for c in self.columns_ if c.name in needed or (c.width and c.name in given)]
        names = _require([column.name for column in used], given)
        if records and len(records) > 1:
            refuse_partial(records, names)
        table = Cells.of_table({c.name: given[name] for c, name in zip(used, names, strict=True)})
        _refuse_longer_lists([column.name for column in self.columns_], given)
        numeric = [column for column in used if column.kind == "number"]
        mark = decimal_mark(table[column.name] for column in numeric) or self.decimal
        if mark is None and self.decimal_:
            mark = fitting_mark(numeric, table, self.decimal_)
        return table, mark

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each feature that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored, and here for scikit-learn's pipelines.

        Returns
        -------
        ndarray of shape (features,)
            Such as "age" for a number, "job=admin" for a category, and "remark:word" for text.
        """
        check_is_fitted(self)
        return np.array([name for c in self.columns_ for name in c.feature_names], object)

    @available_if(lambda self: is_linear(self.estimator_))
    def linear_weights(self) -> dict[str, Any]:
        """A linear model's weights, in the columns' own units and the target's.

        A row's score is the intercept plus each weight times its value: a number as it was given, 1
        for the row's category, or a word's TF-IDF. Only a fitted linear model has this method.

        Returns
        -------
        dict
            "names" are the features whose weight is not 0, the largest on the scaled features
            first. "weights" has shape (scores, names), with a row for each binary problem in the
            order of the estimator's `coef_`, or one for a regressor. "intercept" has shape
            (scores,).
        """
        steps, final = unwrap(self.estimator_)
        means, scales = scaling(self.columns_)
        places = np.arange(len(means))
        for selector in steps:
            if not hasattr(selector, "get_support"):
                raise ValueError(f"The weights are not the columns', after {selector!r}.")
            places = places[selector.get_support()]
        coef = np.atleast_2d(as_array(final.coef_)) * self.target_scale_
        order = np.argsort(-np.abs(coef).max(axis=0), kind="stable")[: coef.any(axis=0).sum()]
        weights = coef[:, order] / scales[places[order]]
        offset = np.ravel(final.intercept_) * self.target_scale_ + self.target_mean_
        return {
            "names": self.get_feature_names_out()[places[order]],
            "weights": weights,
            "intercept": offset - weights @ means[places[order]],
        }

    def predict(self, X: Any) -> np.ndarray:
        """The estimator's prediction for each row.

        Parameters
        ----------
        X : table or dict
            Rows with the columns of training, or one record.

        Returns
        -------
        ndarray of shape (rows,)
            Labels; or a regressor's values, in the target's own units.
        """
        rows = self.transform(X)
        predictions = self.estimator_.predict(rows)
        if is_regressor(self.estimator_):
            return predictions * self.target_scale_ + self.target_mean_
        return predictions

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's scores for each row, if it has this method.

        Parameters
        ----------
        X : table or dict
            Rows with the columns of training, or one record.

        Returns
        -------
        ndarray of shape (rows,) or (rows, scores)
            As the estimator gives them. With two classes, a positive one favours `classes_[1]`.
        """
        rows = self.transform(X)
        return self.estimator_.decision_function(rows)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The estimator's probabilities for each row, if it has this method.

        Parameters
        ----------
        X : table or dict
            Rows with the columns of training, or one record.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        rows = self.transform(X)
        return self.estimator_.predict_proba(rows)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for a regressor, and otherwise the accuracy.

        Parameters
        ----------
        X : table
            Rows with the columns of training.
        y : array-like of shape (rows,)
            Their true labels or targets.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        float
            The score, which is 1 at best.
        """
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        predictions = self.predict(X)
        measure = r2_score if is_regressor(self.estimator_) else accuracy_score
        return float(measure(y, predictions, sample_weight=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, if `estimator_` is a classifier."""
        return self.estimator_.classes_

    @property
    def certificate_(self) -> Certificate:
        """That of `estimator_`, which says whether its solver reached the optimum."""
        return self.estimator_.certificate_

    @property
    def agreement_(self) -> float:
        """Only on the result of `compress`: how well it agrees with the exact model."""
        return unwrap(self)[1].agreement_

    @unless_set
    def positive_(self) -> Any:
        """The positive class, where a `Thresholded` or `widemargin train` has named one."""
        return getattr(self.estimator_, "positive_", None)

    @unless_set  # SHAP clears it on its own copy
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns in training."""
        return np.array([column.name for column in self.columns_], object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training, ignored ones included."""
        return len(self.columns_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if (estimator := getattr(self, "estimator_", self.estimator)) is not None:
            inner = get_tags(estimator)
            tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        else:  # folds that are not stratified would miss whole classes of a sorted table
            tags.estimator_type = "classifier"
            tags.classifier_tags, tags.regressor_tags = ClassifierTags(), RegressorTags()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def get_metadata_routing(self) -> Any:
        """What `fit` and `score` ask for under scikit-learn's metadata routing.

        Where no request has been set on this model, it makes the same one as its estimator.

        Returns
        -------
        MetadataRequest
            The requests, for scikit-learn's searches and pipelines to read.
        """
        routing = super().get_metadata_routing()
        inner = get_routing_for_object(self.estimator)
        for method in ("fit", "score"):
            own = getattr(routing, method)
            for name, alias in getattr(getattr(inner, method, None), "requests", {}).items():
                if own.requests.get(name, False) is None:
                    own.add_request(param=name, alias=alias)
        return routing

    def _check_loaded(self) -> None:
        for column in self.columns_:
            check_column(column)
        for mark in (self.decimal, self.decimal_):
            check_choice("decimal", mark, (None, ".", ","))
        check_number("target_mean_", self.target_mean_)
        check_number("target_scale_", self.target_scale_, 0, above=True)
        if sum(column.width for column in self.columns_) != self.estimator_.n_features_in_:
            raise ValueError("the table's columns do not match its estimator's features")


def needed_columns(table: TableModel) -> list[Column]:
    """Those with a feature that the estimator keeps. A later table may lack the others."""
    used, selectors = [c for c in table.columns_ if c.width], unwrap(table.estimator_)[0]
    if not (selectors and hasattr(selectors[0], "get_support")):
        return used
    owners = np.arange(len(used)).repeat([column.width for column in used])
    return [used[place] for place in np.unique(owners[selectors[0].get_support()])]


def _require(wanted: list[str], given: Mapping[str, Any]) -> list[str]:
    found = {name: name if name in given else find_name(name, given) for name in wanted}
    if missing := [name for name, match in found.items() if match is None]:
        raise ValueError(
            f"The table has no column {listing(missing)}. It has {listing(given, 30)}."
        )
    return [found[name] or name for name in wanted]


def _refuse_longer_lists(names: list[str], given: Mapping[str, Any]) -> None:
    for extra in sorted(given.keys() - set(names)):
        if extra.endswith("]") and f"{(stem := extra.rpartition('[')[0])}[0]" in names:
            raise ValueError(f"Column {stem!r} holds longer lists than it did in training.")


def _assemble(columns: tuple[Column, ...], table: dict[str, Cells], mark: str | None) -> Matrix:
    used = [column for column in columns if column.width]
    n_rows = len(next(iter(table.values())))
    blocks = [
        features(c, table[c.name], mark) if c.name in table else _typical(c, n_rows) for c in used
    ]
    if is_wide(used):
        scaled = (
            sp.csr_matrix((block if is_sparse(block) else block - column.mean) / column.scale)
            for column, block in zip(used, blocks, strict=True)
        )
        return sp.hstack(list(scaled), "csr")
    return scaled_side_by_side(list(map(as_array, blocks)), *scaling(columns))


def _typical(column: Column, n_rows: int) -> Matrix:
    """What stands for a column that is not needed, and not there."""
    if column.kind == "number":
        return np.full((n_rows, 1), column.mean)
    return sp.csr_matrix((n_rows, column.width))
