"""What can be checked of a figure without eyes."""

import itertools


def assert_readable(figure):
    """All axes are labelled, nothing leaves the figure, and no panel or legend covers another."""
    figure.draw_without_rendering()
    page = figure.bbox.padded(2)
    for ax in figure.axes:
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        box = ax.get_tightbbox()
        assert page.contains(*box.min), "clipped at the left or bottom"
        assert page.contains(*box.max), "clipped at the right or top"
        if legend := ax.get_legend():
            assert not legend.get_window_extent().overlaps(ax.bbox.padded(-1))
    for one, other in itertools.combinations(figure.axes, 2):
        assert not one.get_tightbbox().padded(-1).overlaps(other.get_tightbbox())
