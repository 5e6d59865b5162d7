"""Gradient descent and Newton's method, with the whole path kept for study."""

from widemargin.descent.criteria import Criterion
from widemargin.descent.methods import Descent, minimize

__all__ = ["Criterion", "Descent", "minimize"]
