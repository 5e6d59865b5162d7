"""Pictures of models and methods.

Each function draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes. Outside
a notebook, call `matplotlib.pyplot.show()` to see the picture, or `ax.figure.savefig(path)` to
keep it. Matplotlib is imported at the first call, and comes with `pip install 'widemargin[plot]'`.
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
