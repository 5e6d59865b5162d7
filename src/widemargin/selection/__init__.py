"""Choosing parameters and features by cross-validation, and scoring that choice honestly."""

from widemargin.selection.tuners import SVCCV, SVRCV

__all__ = ["SVCCV", "SVRCV"]
