"""The linear classifiers that came before the support vector machine.

`MinimumDistanceClassifier` and `LeastSquaresClassifier` solve for their weights outright.
`Perceptron` and `WidrowHoff` improve them step by step, and can record the steps as a `Trace`. All
four are scikit-learn estimators, and take dense or sparse rows.

Throughout, x is a row, f = w·x + b is its score, and y is +1 or -1 by its class.
"""

from widemargin.discriminant.least_squares import LeastSquaresClassifier
from widemargin.discriminant.minimum_distance import MinimumDistanceClassifier
from widemargin.discriminant.perceptron import Perceptron
from widemargin.discriminant.trace import Trace
from widemargin.discriminant.widrow_hoff import WidrowHoff

__all__ = [
    "LeastSquaresClassifier",
    "MinimumDistanceClassifier",
    "Perceptron",
    "Trace",
    "WidrowHoff",
]
