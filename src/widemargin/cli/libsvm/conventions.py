"""What LIBSVM's and LIBLINEAR's programs do alike: names, orders, weights and result lines."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from widemargin.arguments import check_number
from widemargin.cli.console import check_outputs, say
from widemargin.cli.folds import draw_folds
from widemargin.errors import convergence_category, warn
from widemargin.io.files import open_output
from widemargin.io.libsvm_text import LibsvmRows, read_rows
from widemargin.io.model_header import whole_labels

# From rows to the prediction of each, and its probabilities, of which there may be none.
Predict = Callable[[LibsvmRows], tuple[np.ndarray, np.ndarray]]


def model_path(options: dict[str, Any]) -> str:
    """Where a training run is to write its model, unless it cross-validates."""
    path = options["model"] or f"{os.path.basename(options['data'])}.model"
    if options["folds"] is None:
        check_outputs([path], [options["data"]])
    else:
        check_number("-v", options["folds"], 2)
    return path


@contextmanager
def telling(quiet: bool) -> Iterator[None]:
    """Quiet drops progress and advice, but never the news that a fit fell short."""
    from widemargin.solvers.progress import occasional_lines

    if quiet:
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("default", convergence_category())
    with nullcontext() if quiet else occasional_lines():
        yield


def labelled_rows(path: str, lowest: int = 0) -> LibsvmRows:
    rows = read_rows(path, lowest=lowest)
    if rows.y is None:
        raise ValueError(f"{path} has no labels: each line must start with one.")
    return rows


def class_order(y: np.ndarray) -> np.ndarray:
    """The sorted classes by first appearance, except that +1 comes before -1 if they are all."""
    classes, firsts = np.unique(y, return_index=True)
    return np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(firsts)


def class_codes(y: np.ndarray) -> np.ndarray:
    """The place of each row's class in that order."""
    return class_order(y).argsort()[np.unique(y, return_inverse=True)[1]]


def class_factors(y: np.ndarray, given: Iterable[tuple[int, float]]) -> dict[int, float]:
    """What the -w flags multiply each label's C by."""
    factors = dict.fromkeys(whole_labels(np.unique(y)).tolist(), 1.0)
    for label, weight in given:
        check_number(f"-w{label}", weight, 0)
        if label in factors:
            factors[label] *= weight
        else:
            say(f"WARNING: class label {label} specified in weight is not found", err=True)
    return factors


def folds_of(n_rows: int, n_folds: int, labels: np.ndarray | None) -> list[Any]:
    if n_folds > n_rows:
        warn("There are more folds than rows, so each row is one fold.")
    return draw_folds(n_rows, max(2, min(n_folds, n_rows)), labels)


def percent_right(true: np.ndarray, predicted: np.ndarray) -> float:
    return 100 * np.count_nonzero(true == predicted) / len(true)


def say_cross_validation(true: np.ndarray, predicted: np.ndarray, is_regression: bool) -> None:
    accuracy = f"Accuracy = {percent_right(true, predicted):g}%"
    for line in _regression_lines(true, predicted) if is_regression else [accuracy]:
        say(f"Cross Validation {line}")


def write_predictions(
    predict: Predict, blocks: Iterable[LibsvmRows], heading: str, path: str, is_regression: bool
) -> list[str]:
    """Write a line for each row after the heading. Returns the lines that score the labels."""
    pairs = []
    with open_output(path) as file:
        file.write(heading.encode())
        for rows in blocks:
            predictions, probabilities = predict(rows)
            line = "%.17g" + " %g" * probabilities.shape[1] + "\n"
            numbers = np.column_stack([predictions, probabilities]).ravel().tolist()
            file.write((line * len(predictions) % tuple(numbers)).encode())
            if rows.y is not None:
                pairs.append(np.array([rows.y, predictions]))
    if not pairs:
        return []
    true, predicted = np.hstack(pairs)
    if is_regression:
        return [f"{line} (regression)" for line in _regression_lines(true, predicted)]
    right = np.count_nonzero(true == predicted)
    return [f"Accuracy = {right / len(true) * 100:g}% ({right}/{len(true)})"]


def _regression_lines(true: np.ndarray, predicted: np.ndarray) -> tuple[str, str]:
    covariance = np.mean((true - true.mean()) * (predicted - predicted.mean()))
    with np.errstate(all="ignore"):
        squared_correlation = covariance**2 / (true.var() * predicted.var())
    return (
        f"Mean squared error = {np.mean((true - predicted) ** 2):g}",
        f"Squared correlation coefficient = {squared_correlation:g}",
    )
