"""What a picture holds, read back from its axes."""

import numpy as np
from matplotlib.contour import ContourSet


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points(ax, label):
    found = [c.get_offsets() for c in ax.collections if c.get_label() == label]
    return np.asarray(found[0]) if found else np.empty((0, 2))


def contours(ax):
    return [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]


def curves(ax):
    return [line.get_paths()[0].vertices for line in contours(ax)]
