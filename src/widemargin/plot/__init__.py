"""Pictures of models and methods. Each function takes Matplotlib axes as `ax`, and returns them.

Matplotlib is the `plot` extra, and is imported at the first call.
"""

from widemargin.plot.boundaries import boundary
from widemargin.plot.curves import losses, margin_distribution
from widemargin.plot.feature_space import lift
from widemargin.plot.paths import descent_path
from widemargin.plot.reasons import explanation
from widemargin.plot.searches import elimination, grid
from widemargin.plot.traces import trace, training

__all__ = [
    "boundary",
    "descent_path",
    "elimination",
    "explanation",
    "grid",
    "lift",
    "losses",
    "margin_distribution",
    "trace",
    "training",
]
