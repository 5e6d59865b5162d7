"""The rounds and rebuilds that a fit spends, whose serial work more cores cannot share."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import assert_margins_are_optimal, blobs, gram
from sklearn.base import clone
from sklearn.datasets import make_classification

from widemargin import SVC, SVR, NuSVC, NuSVR
from widemargin.kernels import RBF, Laplacian
from widemargin.solvers.kernel import decomposition, rounds
from widemargin.solvers.kernel.set_sizes import LARGEST_AMONG_NEIGHBOURS, USUAL_SET
from widemargin.solvers.kernel.working_sets import WorkingSets


@pytest.fixture
def log(monkeypatch):
    """Each round's largest set, its goal, and whether it overlapped; and each rebuild's drift."""
    log = SimpleNamespace(sets=[], drifts=[])
    solve, rebuild = WorkingSets.solve, rounds.Rounds.rebuild

    def solving(self, middles, goals, iterations, meanwhile=None):
        log.sets.append((self.counts.max(), goals[self.counts.argmax()], meanwhile is not None))
        return solve(self, middles, goals, iterations, meanwhile)

    def rebuilding(self, *arguments):
        violations = rebuild(self, *arguments)
        log.drifts.append(self.residuals.drift.max())
        return violations

    monkeypatch.setattr(WorkingSets, "solve", solving)
    monkeypatch.setattr(rounds.Rounds, "rebuild", rebuilding)
    return log


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10, gamma=5),
        SVC(C=10, kernel=Laplacian(gamma=1)),
        NuSVC(gamma=8),
        SVR(gamma=5),
        NuSVR(gamma=5),
    ],
    ids=repr,
)
def test_in_overlapped_rounds_each_variable_follows_each_move_once(model, log):
    X, y = blobs(6000, 3)
    one, three = (clone(model).set_params(n_jobs=count).fit(X, y) for count in (1, 3))
    assert sum(overlaps for *_, overlaps in log.sets) > 10
    assert max(log.drifts) < 1e-3
    assert one.certificate_.converged
    assert_array_equal(one.dual_coef_, three.dual_coef_)


@pytest.mark.parametrize("kernel", [RBF(gamma=4), Laplacian(gamma=1)], ids=repr)
@pytest.mark.parametrize("rare", [0, 2])
def test_the_last_running_pair_of_classes_overlaps_its_rounds(rare, kernel, log):
    X, y = blobs(7000, 3)
    y += rare == 0
    X[:20], y[:20] = X[:20] + 20, rare
    model = SVC(C=100, kernel=kernel).fit(X, y)
    assert sum(overlaps for *_, overlaps in log.sets) > 5
    assert max(log.drifts) < 1e-3
    assert model.certificate_.converged
    assert np.sort(model.n_iter_)[1] < model.n_iter_.max() / 2


def test_short_problems_take_no_neighbours(routes):
    X, y = blobs(3000, 3, 5)
    assert len(SVC(C=10, gamma=12).fit(X, y).support_) > len(X) / 2
    assert "neighbours" not in routes


def test_many_free_variables_stay_in_sets_that_fit_the_cache(log):
    model = SVC(C=10, gamma=12).fit(*blobs(6000, 3))
    assert np.count_nonzero(np.abs(model.dual_coef_) < model.C) > LARGEST_AMONG_NEIGHBOURS
    assert max(size for size, *_ in log.sets) <= LARGEST_AMONG_NEIGHBOURS


def test_sets_of_neighbours_widen_among_many_active_variables(log):
    random = np.random.default_rng(0)
    X = random.normal(size=(15_000, 4))
    y = np.sin(2 * X).sum(axis=1) + 0.3 * random.normal(size=len(X))
    model = SVR(C=10, gamma=1, epsilon=0.5).fit(X, y)
    widths = [size for size, _, has_neighbours in log.sets if has_neighbours]
    assert widths[0] > 1.15 * USUAL_SET
    assert widths[-1] <= USUAL_SET
    scores = gram(X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_margins_are_optimal(model, y, scores)


def test_a_set_that_leaves_variables_out_is_solved_beyond_the_goal(log):
    random = np.random.default_rng(0)
    model = SVC(C=30, gamma=25).fit(random.random((9000, 6)), random.random(9000) < 0.5)
    size, goal, _ = log.sets[-1]
    assert size < len(model.support_) / 2
    assert goal < 0.7 * model.tol


def test_slack_in_shrinking_spares_rebuilds(log, monkeypatch):
    def rebuilds():
        log.drifts.clear()
        for seed in range(8):
            SVC(C=10).fit(*make_classification(10_000, 5, flip_y=0.05, random_state=seed))
        return len(log.drifts)

    usual = rebuilds()
    monkeypatch.setattr(rounds, "SLACK", 0.0)
    assert usual < rebuilds()


def test_pairs_posed_in_bulk_are_cut_as_those_posed_one_by_one(monkeypatch):
    monkeypatch.setattr(decomposition, "BATCH_VARIABLES", 1500)
    X, y = blobs(1500, 3, 5)
    lengths, begin = [], decomposition.Decomposition.begin

    def beginning(self, batch, *rest, **more):
        lengths.append(np.diff(batch.starts).tolist())
        return begin(self, batch, *rest, **more)

    monkeypatch.setattr(decomposition.Decomposition, "begin", beginning)
    in_bulk = SVC().fit(X, y)
    monkeypatch.setattr("widemargin.svm.tasks.Classification.pose_batches", lambda *_: None)
    assert_array_equal(SVC().fit(X, y).dual_coef_, in_bulk.dual_coef_)
    assert [len(batch) for batch in lengths] == [2] * 10
    assert lengths[:5] == lengths[5:]
