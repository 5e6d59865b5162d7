"""The tutorial's code runs, prints what its pages say, and draws their figures."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from figure_checks import assert_readable

from widemargin import SVC, margins

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial"
RUNNER = runpy.run_path(str(TUTORIAL / "run.py"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", RUNNER["PAGES"], ids=lambda page: page.stem)
def test_page_is_what_its_code_produces(page):
    drawn = []

    def on_figure(figure, path):
        assert_readable(figure)
        assert path.exists()
        drawn.append(path)

    text = page.read_text(encoding="utf-8")
    assert RUNNER["run"](page, on_figure) == text
    assert len(drawn) == len(re.findall(r"^!\[", text, re.MULTILINE))


def test_index_links_every_chapter():
    linked = re.findall(r"\]\((\d.*?)\)", (TUTORIAL / "index.md").read_text(encoding="utf-8"))
    assert linked == sorted(path.name for path in TUTORIAL.glob("[0-9]*.md"))


def test_widest_margin_ignores_the_row_that_misleads_least_squares():
    model = SVC(kernel="linear", C=np.inf).fit([[0], [1], [2], [4], [5], [30]], [0, 0, 0, 1, 1, 1])
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((1, -3), abs=2e-3)
    np.testing.assert_allclose(model.multipliers_, [0, 0, 0.5, 0.5, 0, 0], atol=2e-3)


def test_soft_margin_worked_by_hand():
    X, y = [[-3], [-2], [-1], [1], [2], [3], [4]], [-1, -1, -1, 1, 1, 1, -1]
    model = SVC(kernel="linear", C=1).fit(X, y)
    certificate = model.certificate_
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((0.4, -0.2), abs=2e-3)
    assert (certificate.primal, certificate.dual) == pytest.approx((4.08, 4.08), abs=2e-3)
    np.testing.assert_allclose(model.multipliers_, [0, 0.08, 1, 1, 1, 0.08, 1], atol=2e-3)
    np.testing.assert_allclose(margins(model, X, y).slack, [0, 0, 0.4, 0.8, 0.4, 0, 2.4], atol=2e-3)
