"""Linear models: any loss with any penalty, and drop-ins for scikit-learn's."""

from widemargin.linear.general import LinearClassifier, LinearRegressor
from widemargin.linear.least_squares import Lasso, Ridge
from widemargin.linear.svm import LinearSVC, LinearSVR

__all__ = ["Lasso", "LinearClassifier", "LinearRegressor", "LinearSVC", "LinearSVR", "Ridge"]
