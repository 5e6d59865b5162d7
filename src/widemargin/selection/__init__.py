"""Choosing parameters and features by cross-validation, and scoring that choice honestly."""

from widemargin.selection.nested import nested_cv
from widemargin.selection.selector import SVMRFE
from widemargin.selection.threshold import Thresholded
from widemargin.selection.tuners import SVCCV, SVRCV

__all__ = ["SVCCV", "SVMRFE", "SVRCV", "Thresholded", "nested_cv"]
