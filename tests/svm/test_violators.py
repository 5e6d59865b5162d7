"""The choice of a working set by a histogram and by distance, against a plain sort."""

import numpy as np
import pytest

from widemargin.backends.choice import kernel_operator
from widemargin.formula import Formula
from widemargin.native.threads import Threads
from widemargin.problems.dual import DualProblem
from widemargin.solvers.kernel.extremes import PIECE, kkt_extremes
from widemargin.solvers.kernel.neighbours import add_neighbours
from widemargin.solvers.kernel.set_sizes import SetSizes
from widemargin.solvers.kernel.variables import Subset, Variables
from widemargin.solvers.kernel.violators import BINS, Sets, choose_violators

COUNT, SIZE = 3 * PIECE + 100, 200


def chosen_among(residuals, stride=1, turn=0):
    """The even variables can only rise, and the odd ones only fall."""
    rises, everything = np.arange(COUNT) % 2 == 0, np.arange(COUNT)
    problem = DualProblem(everything, residuals, rises - 1.0, rises + 0.0, np.zeros(COUNT))
    batch, sets = Variables.of([problem]), Sets(np.empty((1, SIZE), int), np.zeros(1, int))
    active = Subset.of(batch, everything)
    extremes = kkt_extremes(batch, active, threads := Threads(1)).residuals
    wanted = SetSizes(*np.array([[SIZE], [SIZE], [stride]]))
    choose_violators(batch, active, extremes, wanted, turn, sets, threads)
    return sets.members[0, : sets.counts[0]]


def test_each_side_gives_its_worst_to_within_a_bin():
    residuals = np.random.default_rng(0).normal(size=COUNT)
    members, width = chosen_among(residuals), np.ptp(residuals) / (BINS - 2)
    assert len(set(members)) == SIZE
    for side, urges in enumerate((residuals, -residuals)):
        own = members[members % 2 == side]
        assert len(own) == SIZE // 2
        assert urges[own].min() >= np.sort(urges[side::2])[-len(own)] - width


def test_pieces_share_out_the_ties_of_one_bin():
    residuals = np.where(np.arange(COUNT) % 2, -1.0, 1.0) * (np.arange(COUNT) % 100 < 2)
    assert sorted(chosen_among(residuals)) == np.flatnonzero(residuals)[:SIZE].tolist()


@pytest.mark.parametrize("copies", [1, 70])
def test_neighbours_are_the_nearest_that_are_free_or_want_to_move(copies):
    """Rows lie on a line, with the worst violator at 0. Every third is content at its bound."""
    numbers, threads = np.arange(COUNT), Threads(1)
    X = (numbers // copies)[:, None] / COUNT
    beta, residuals = 0.5 * (numbers % 3 == 0), np.tile([0.1, 0.2, -1], COUNT)[:COUNT]
    residuals[:2] = 9, 1
    batch = Variables.of([DualProblem(numbers, residuals, 0 * beta, 0 * beta + 1, beta)])
    sets, states = Sets(np.empty((1, SIZE), int), np.array([2])), batch.state.copy()
    sets.members[0, :2] = 1, 0
    operator = kernel_operator(Formula.of("rbf", gamma=1), X, numbers, threads)
    wanted, active = SetSizes(*np.array([[SIZE], [2], [1]])), Subset.of(batch, numbers)
    add_neighbours(batch, active, np.zeros((1, 2)), wanted, sets, operator, threads)
    assert sorted(sets.members[0, : sets.counts[0]]) == numbers[numbers % 3 < 2][:SIZE].tolist()
    assert (batch.state == states).all()


def test_thinned_sets_take_turns_and_have_both_sides():
    residuals = np.random.default_rng(0).normal(size=COUNT)
    for turn in range(4):
        members = chosen_among(residuals, 3, turn)
        assert set(members % 3) == {turn % 3}
        assert np.bincount(members % 2).tolist() == [SIZE // 2] * 2


@pytest.mark.parametrize("wild", [1e300, np.inf, np.nan])
def test_a_wild_residual_leaves_a_set_of_distinct_variables(wild):
    residuals = np.random.default_rng(0).normal(size=COUNT)
    residuals[4000] = wild
    members = chosen_among(residuals)
    assert len(set(members) & set(range(COUNT))) == len(members) == SIZE
    assert 4000 in members or not np.isfinite(wild)
