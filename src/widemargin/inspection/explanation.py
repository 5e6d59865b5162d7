"""What `explain` returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from widemargin.errors import listing
from widemargin.multiclass import pair_numbers

PRINTED_COLUMNS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The Shapley values that `explain` found: `base + values.sum(axis=1)` is each row's score.

    Print it for the columns that matter most, or draw it with `widemargin.plot.explanation`.

    Attributes
    ----------
    values : ndarray of shape (rows, columns) or (rows, columns, scores)
        How far each column moved each row's score from `base`. The last axis is there if the model
        has several scores, as it has for more than two classes.
    base : float or ndarray of shape (scores,)
        The mean score of the background rows.
    names : ndarray of shape (columns,)
        The names of the columns, or "x0", "x1" and so on if the model has none.
    exact : bool
        False if the values are estimates from sampled orders of the columns.
    error : ndarray of the same shape as values
        The standard error of each estimate, or zeros if `exact`.
    outputs : tuple of str
        The name of each score, such as "yes vs no". A positive score favours the first class named.
    classes : ndarray of shape (classes,) or None
        The labels that `toward` takes: -1 and 1 for a one-class model, and None for a regressor.
    by_pair : bool
        Whether there is a score for each pair of more than two classes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, explain
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SVC().fit(X, y)
    >>> result = explain(model, X[:2], background=X[::10])
    >>> result.values.shape, result.outputs
    ((2, 4, 3), ('0 vs 1', '0 vs 2', '1 vs 2'))
    >>> pushes = result.toward(model.predict(X[:2]))
    >>> result.names[pushes.argmax(axis=1)].tolist()  # each row's strongest reason
    ['x2', 'x2']
    """

    values: np.ndarray
    base: float | np.ndarray
    names: np.ndarray
    exact: bool
    error: np.ndarray
    outputs: tuple[str, ...]
    classes: np.ndarray | None = None
    by_pair: bool = False

    def toward(self, labels: ArrayLike) -> np.ndarray:
        """How far each column pushed each row toward a class. A regressor has none.

        Parameters
        ----------
        labels : label or array-like of shape (rows,)
            One class for all rows, or one for each, such as the predicted class.

        Returns
        -------
        ndarray of shape (rows, columns)
            A positive value favours that class. Where there is a score for each pair of classes, it
            is the mean over the pairs that hold the class.
        """
        if self.classes is None:
            raise ValueError("A regressor has no classes to push toward: read `values`.")
        codes = _codes(labels, self.classes, len(self.values))
        if self.values.ndim == 2:
            return np.where(codes[:, None] == 1, self.values, 0.0 - self.values)
        rows = np.arange(len(codes))
        if not self.by_pair:
            return self.values[rows, :, codes]
        n_classes, total = len(self.classes), np.zeros(self.values.shape[:2])
        for step in range(1, n_classes):  # a rival at a time, so that no copy of all is made
            rivals = (codes + step) % n_classes
            pushes = self.values[rows, :, pair_numbers(codes, rivals, n_classes)]
            total += np.where(codes < rivals, 1, -1)[:, None] * pushes
        return total / (n_classes - 1)

    def __repr__(self) -> str:
        n_rows, n_columns = self.values.shape[:2]
        scores = self.outputs[0] if len(self.outputs) == 1 else f"{len(self.outputs):,} scores"
        rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
        lines = [f"{'Exact' if self.exact else 'Sampled'} Shapley values of {scores}, for {rows}."]
        if not self.exact:
            lines.append(f"They are estimates, with standard errors up to {self.error.max():.2g}.")
        if self.values.shape == (1, n_columns):
            shown, sign = self.values[0], "+"
            lines.append(f"From a base of {self.base:.4g} to {self.base + shown.sum():.4g}:")
        else:
            shown, sign = mean_sizes(self.values), ""
            lines.append("Mean size of each column's values:")
        largest = np.argsort(-abs(shown), kind="stable")[:PRINTED_COLUMNS]
        width = max(len(name) for name in self.names[largest])
        lines += [f"  {self.names[j]:{width}}  {shown[j]:{sign}.4g}" for j in largest]
        if n_columns > PRINTED_COLUMNS:
            lines.append(f"  and {n_columns - PRINTED_COLUMNS:,} more")
        return "\n".join(lines)


def mean_sizes(values: np.ndarray) -> np.ndarray:
    """Each column's mean absolute value, over rows and scores. It copies a row at a time."""
    sizes = (abs(row).reshape(len(row), -1).mean(axis=1) for row in values)
    return sum(sizes, np.zeros(values.shape[1])) / len(values)


def _codes(labels: ArrayLike, classes: np.ndarray, n_rows: int) -> np.ndarray:
    given = np.asarray(labels)
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"labels has shape {given.shape}, but {n_rows} rows are explained.")
    places = {label: place for place, label in enumerate(classes.tolist())}
    wanted = np.broadcast_to(given, n_rows).tolist()
    if unknown := [label for label in dict.fromkeys(wanted) if label not in places]:
        raise ValueError(f"The model has no class {listing(unknown)}. It has {listing(places)}.")
    return np.array([places[label] for label in wanted])
