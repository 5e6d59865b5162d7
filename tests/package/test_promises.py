"""A program or a saved model from any release works in every later one. See `tests/freeze.py`."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import surface
from specimens import answers, in_form, sample

import widemargin as wm
from widemargin.io.catalogue import public_estimators

SAVED, PICKLED = (
    sorted((Path(__file__).parent / "saved").glob(f"*/*.{suffix}")) for suffix in ("wm", "pickle")
)


def test_the_public_surface_is_the_pinned_one():
    pinned, present = set(surface.PINNED.read_text("utf-8").splitlines()), set(surface.lines())
    assert not sorted(pinned - present), "users' programs depend on these"
    assert not sorted(present - pinned), "if these are meant: python tests/freeze.py surface"


def opened(path):
    """The model, and its rows and answers as they were."""
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    with np.load(path.with_suffix(".npz")) as file:
        return wm.load(path), dict(file)


def assert_answers(model, name, expected):
    found = answers(model, in_form(name, expected["rows"], sparse=False))
    assert "predict" in expected
    for method in expected.keys() - {"rows"}:
        if (values := expected[method]).dtype.kind == "f":  # another processor rounds differently
            np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-9, strict=True)
        else:
            np.testing.assert_array_equal(found[method], values)


@pytest.mark.parametrize("path", SAVED + PICKLED, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_a_saved_model_opens_and_answers_as_it_did(path, tmp_path):
    model, expected = opened(path)
    assert_answers(model, path.stem, expected)
    assert_answers(pickle.loads(pickle.dumps(model)), path.stem, expected)
    if path.stem != "svc-function":
        wm.save(model, tmp_path / "again")
        assert_answers(wm.load(tmp_path / "again"), path.stem, expected)


@pytest.mark.parametrize("paths", [SAVED, PICKLED], ids=["file", "pickle"])
def test_every_estimator_has_a_saved_model(paths):
    kinds = {type(opened(path)[0]).__name__ for path in paths}
    assert kinds - {"Pipeline"} == set(public_estimators())


def kept_as(*names):
    paths = [path for path in SAVED + PICKLED if path.stem in names]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


@kept_as("svc-interrupted", "linear-svc-resumable", "logistic-resumable")
def test_a_fit_goes_on_from_a_pickle(path):
    assert (
        opened(path)[0].set_params(max_iter=1000).fit(*sample(path.stem, 0)).certificate_.converged
    )


@kept_as("nu-svc")
def test_a_saved_classifier_still_knows_its_training_rows(path):
    found = wm.margins(opened(path)[0], *sample(path.stem, 1))
    assert np.abs(found.residual).max() < 0.1 * found.multiplier.max()
    assert 0 < np.abs(found.geometric).max() < np.inf


@kept_as("linear-classifier-sgd")
def test_sgd_goes_on_where_it_was_saved(path):
    """A model that had lost the steps that it has taken would start again with long ones."""
    model, X, y = opened(path)[0], *sample(path.stem, 0)
    before = model.coef_.copy()
    forgetful = wm.LinearClassifier(**model.get_params())
    for name in ("classes_", "coef_", "intercept_", "n_features_in_"):
        setattr(forgetful, name, getattr(model, name))
    moves = [np.abs(each.partial_fit(X, y).coef_ - before).max() for each in (model, forgetful)]
    assert 0 < moves[0] < moves[1] / 2
