"""The tutorial's index is whole, and what it works out by hand is right."""

import re

import numpy as np
import pytest
from manual_pages import DOCS

from widemargin import SVC, margins

TUTORIAL = DOCS / "tutorial"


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
