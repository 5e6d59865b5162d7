"""The linear classifiers that came before the support vector machine."""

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
