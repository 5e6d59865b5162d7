"""Holds a page of the manual to what its examples do."""

import runpy
from pathlib import Path

from figure_checks import assert_readable

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = runpy.run_path(str(DOCS / "examples.py"))


def check_page(page):
    def on_figure(figure, path):
        assert_readable(figure)
        assert path.exists()

    assert EXAMPLES["run"](page, on_figure) == page.read_text("utf-8")
