"""The rounds and rebuilds that a fit spends, whose serial work more cores cannot share."""

from types import SimpleNamespace

import numpy as np
import pytest
from reference import gram
from sklearn.datasets import make_classification

from widemargin import SVC, SVR
from widemargin.solvers.kernel import rounds
from widemargin.solvers.kernel.set_sizes import USUAL_SET
from widemargin.solvers.kernel.working_sets import WorkingSets


@pytest.fixture
def log(monkeypatch):
    """A lone problem's sets: each one's size, its goal, and whether it took neighbours."""
    log, solve, rebuild = (
        SimpleNamespace(sets=[], rebuilds=0),
        WorkingSets.solve,
        rounds.Rounds.rebuild,
    )

    def solving(self, middles, goals, iterations, meanwhile=None):
        log.sets.append((self.counts.item(), goals.item(), meanwhile is not None))
        return solve(self, middles, goals, iterations, meanwhile)

    def rebuilding(*arguments):
        log.rebuilds += 1
        return rebuild(*arguments)

    monkeypatch.setattr(WorkingSets, "solve", solving)
    monkeypatch.setattr(rounds.Rounds, "rebuild", rebuilding)
    return log


def test_sets_of_neighbours_widen_among_many_active_variables(log):
    random = np.random.default_rng(0)
    X = random.normal(size=(15_000, 4))
    y = np.sin(2 * X).sum(axis=1) + 0.3 * random.normal(size=len(X))
    model = SVR(C=10, gamma=1, epsilon=0.5).fit(X, y)
    widths = [size for size, _, has_neighbours in log.sets if has_neighbours]
    assert widths[0] > 1.15 * USUAL_SET
    assert widths[-1] <= USUAL_SET
    scores = gram(X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    margins, sizes = model.epsilon - np.abs(y - scores), np.zeros(len(y))
    sizes[model.support_] = np.abs(model.dual_coef_[0])
    assert margins[sizes < model.C].min() >= -model.tol
    assert margins[sizes > 0].max() <= model.tol


def test_a_set_that_leaves_variables_out_is_solved_beyond_the_goal(log):
    random = np.random.default_rng(0)
    model = SVC(C=30, gamma=25).fit(random.random((9000, 6)), random.random(9000) < 0.5)
    size, goal, _ = log.sets[-1]
    assert size < len(model.support_) / 2
    assert goal < 0.7 * model.tol


def test_slack_in_shrinking_spares_rebuilds(log, monkeypatch):
    def rebuilds():
        log.rebuilds = 0
        for seed in range(8):
            SVC(C=10).fit(*make_classification(10_000, 5, flip_y=0.05, random_state=seed))
        return log.rebuilds

    usual = rebuilds()
    monkeypatch.setattr(rounds, "SLACK", 0.0)
    assert usual < rebuilds()
