"""A program or a saved model from any release works in every later one. See `tests/freeze.py`."""

from pathlib import Path

import numpy as np
import pytest
import surface
from specimens import answers, in_form

import widemargin as wm
from widemargin.io.catalogue import public_estimators

SAVED = sorted((Path(__file__).parent / "saved").glob("*/*.wm"))


def test_the_public_surface_is_the_pinned_one():
    pinned, present = set(surface.PINNED.read_text("utf-8").splitlines()), set(surface.lines())
    assert not sorted(pinned - present), "users' programs depend on these"
    assert not sorted(present - pinned), "if these are meant: python tests/freeze.py surface"


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_opens_and_answers_as_it_did(path):
    with np.load(path.with_suffix(".npz")) as file:
        expected = dict(file)
    found = answers(wm.load(path), in_form(path.stem, expected.pop("rows"), sparse=False))
    assert "predict" in expected
    for method, values in expected.items():
        if values.dtype.kind == "f":  # another processor rounds differently
            np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-9, strict=True)
        else:
            np.testing.assert_array_equal(found[method], values)


def test_every_estimator_has_a_saved_model():
    assert {type(wm.load(path)).__name__ for path in SAVED} == set(public_estimators())
