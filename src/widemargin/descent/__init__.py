"""Gradient descent and Newton's method, with the whole path kept for study.

`minimize` descends any function of a few variables and returns a `Descent`, which
`widemargin.plot.descent_path` can draw. `Criterion` makes such a function from labelled rows: the
cost that a perceptron or a least-squares classifier minimises.

Examples
--------
>>> from widemargin import descent
>>> result = descent.minimize(lambda a: (a[0] - 3) ** 2, [0])
>>> result.status, result.point.round(2)
('converged', array([3.]))
"""

from widemargin.descent.criteria import Criterion
from widemargin.descent.methods import Descent, minimize

__all__ = ["Criterion", "Descent", "minimize"]
