"""A saved model is the same model, for arguments and data away from the defaults too."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp
from specimens import SPECIMENS, answers, fitted, sample

import widemargin as wm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_identical(copy, original):
    assert type(copy) is type(original)
    if sp.issparse(original):
        assert_identical(copy.toarray(), original.toarray())
    elif isinstance(original, np.ndarray):
        np.testing.assert_array_equal(copy, original, strict=True)
    elif isinstance(original, dict):
        assert copy.keys() == {key for key in original if not str(key).startswith("_cached")}
        for key in copy:
            assert_identical(copy[key], original[key])
    elif isinstance(original, list | tuple):
        for pair in zip(copy, original, strict=True):
            assert_identical(*pair)
    elif dataclasses.is_dataclass(original):
        for field in dataclasses.fields(original):
            assert_identical(getattr(copy, field.name), getattr(original, field.name))
    elif hasattr(original, "__dict__"):
        assert_identical(vars(copy), vars(original))
    else:
        np.testing.assert_equal(copy, original)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", SPECIMENS)
def test_every_attribute_and_answer_comes_back(name, seed, tmp_path):
    model, (X, _) = fitted(name, seed), sample(name, seed)
    wm.save(model, tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    assert_identical(loaded, model)
    assert_identical(answers(loaded, X), answers(model, X))
