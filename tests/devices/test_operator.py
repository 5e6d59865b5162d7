"""The PyTorch operator keeps the contract, in each layout; and its rows are those of the host."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from contract import KERNELS, OperatorContract, slow_gram
from numpy.testing import assert_allclose, assert_array_equal
from pretend_card import MisplacedError, PretendCard
from reference import blobs, dense
from scipy.spatial.distance import cdist

from widemargin.backends.base import CacheHints
from widemargin.backends.choice import device_rows, kernel_operator
from widemargin.backends.torch import layouts
from widemargin.formula import Formula, formula_of
from widemargin.native.threads import Threads
from widemargin.problems.training_set import TrainingSet, entry_variance

SHAPES = {"dense": (150, 9, 2, 0.8), "sparse": (150, 900, 2, 0.01)}
SMALL_TILES = CacheHints(1)


@pytest.fixture
def layouts_used(monkeypatch):
    used = set()
    for kind in (layouts.DenseLayout, layouts.SparseLayout):
        method = kind.sources
        monkeypatch.setattr(
            kind,
            "sources",
            lambda own, band, m=method: used.add(type(own).__name__) or m(own, band),
        )
    return used


@pytest.mark.parametrize("layout", SHAPES)
@pytest.mark.parametrize("name", KERNELS)
class TestEachKernel(OperatorContract):
    @pytest.fixture
    def rows(self, layout):
        X = np.abs(blobs(*SHAPES[layout])[0])
        X[7] = 0
        return X if layout == "dense" else sp.csr_array(X)

    @pytest.fixture
    def subject(self, name, layout, rows, device, layouts_used):
        order, formula = np.random.default_rng(0).permutation(150), formula_of(KERNELS[name][0])
        X = device_rows(device, rows)
        operator = kernel_operator(formula, X, order, Threads(1), cache=SMALL_TILES)
        assert operator.could_use_float32
        yield operator, slow_gram(name, dense(rows)[order], dense(rows)[order])
        kind = "Spread" if (name, layout) == ("matern", "sparse") else layout.title()
        assert layouts_used <= {f"{kind}Layout"}

    @pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
    @pytest.mark.parametrize("density", [0.5, 0.02])
    def test_new_rows_are_scored_exactly(self, name, rows, device, container, density):
        old, new = rows[:120], dense(rows)[90:] * 1.5
        X, formula = device_rows(device, old), formula_of(KERNELS[name][0])
        operator = kernel_operator(formula, X, np.arange(120), Threads(1), cache=SMALL_TILES)
        weights = sp.random_array((120, 9), density=density, format="csr", random_state=0)
        scores = operator.expand(container(new), weights, Threads(1))
        expected = slow_gram(name, new, dense(old)) @ weights
        assert_allclose(scores, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("layout", SHAPES)
def test_rows_that_lie_far_apart_lose_no_digit(layout, device, layouts_used):
    X = blobs(*SHAPES[layout])[0]
    X[::3, 0] += 1e7
    rows, given = np.arange(len(X)), X if layout == "dense" else sp.csr_array(X)
    formula = Formula.of("rbf", gamma=0.1)
    operator = kernel_operator(formula, device_rows(device, given), rows, Threads(1))
    assert not operator.could_use_float32
    expected = np.exp(-0.1 * cdist(X, X, "sqeuclidean"))
    assert_allclose(operator.block(rows, rows), expected, rtol=0, atol=1e-13)
    assert layouts_used == {"DenseLayout" if layout == "dense" else "SpreadLayout"}


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_rows_are_merged_ordered_and_measured_as_on_the_host(container, device, monkeypatch):
    monkeypatch.setattr("widemargin.backends.torch.rows.ENTRIES_AT_ONCE", 500)
    X, y = blobs(400, 5, density=0.5)
    X, weights = container(X.round() / 3), np.random.default_rng(0).integers(0, 4, 400) * 1.0
    rows = device_rows(device, X)
    ours, theirs = (TrainingSet.of(each, y, weights) for each in (rows, X))
    assert len(ours.rows) < len(ours.members)
    for name, value in vars(theirs).items():
        assert_array_equal(getattr(ours, name), value)
    assert entry_variance(rows, ours.rows, ours.weights) == pytest.approx(
        entry_variance(X, ours.rows, ours.weights), rel=1e-14
    )
    X, firsts = dense(X).astype(float), np.arange(399)
    assert_array_equal(rows.differ(firsts, firsts + 1), (X[1:] != X[:-1]).any(axis=1))
    means, variances = rows.column_moments(np.arange(400), weights)
    assert_allclose(means, np.average(X, 0, weights))
    assert_allclose(variances, np.average(np.square(X - means), 0, weights))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: there[np.arange(2)],
        lambda there: torch.ones(3)[there.long()],
        lambda there: np.asarray(there * 2),
        lambda there: there.double(),
        lambda there: there.to("cuda"),
    ],
)
def test_the_pretended_card_refuses_each_mistake(mistake):
    with PretendCard("mps"), pytest.raises(MisplacedError):
        mistake(torch.zeros(3, device="mps"))
