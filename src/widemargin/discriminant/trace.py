"""The record of an iterative fit."""

from dataclasses import dataclass

import numpy as np

from widemargin.arrays import check_stored


@dataclass(frozen=True, eq=False)
class Trace:
    """The course of one binary problem's training, from the start to the last step.

    A step is one update of the weights. A long run keeps every second step, or every fourth, and
    so on, so that a trace has at most 4,097 entries, and fewer on large data.

    Attributes
    ----------
    steps : ndarray of shape (entries,)
        The number of updates made before each entry.
    weights : ndarray of shape (entries, features + 1)
        The augmented vector (w, b), with the intercept last.
    criterion : ndarray of shape (entries,)
        The criterion, summed over the problem's training rows.
    errors : ndarray of shape (entries,)
        The number of those rows with y·f <= 0.
    """

    steps: np.ndarray
    weights: np.ndarray
    criterion: np.ndarray
    errors: np.ndarray


def check_stored_trace(trace: object, n_features: int) -> None:
    if not isinstance(trace, Trace):
        raise ValueError("trace_ holds something other than a trace")
    check_stored("trace_.steps", trace.steps, (None,), "i")
    check_stored("trace_.weights", trace.weights, (len(trace.steps), n_features + 1))
    check_stored("trace_.criterion", trace.criterion, trace.steps.shape)
    check_stored("trace_.errors", trace.errors, trace.steps.shape, "i")
