"""A trace names the row behind each update, now and after saving."""

import copy
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets

import widemargin as wm
from widemargin.discriminant import Perceptron, Trace, WidrowHoff, training
from widemargin.io import model_file

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = datasets.make_blobs(45, centers=[(0, 0), (2, 0), (1, 2)], random_state=0)
Y = np.c_[X, np.ones(len(X))]
RELEASED = Path(__file__).parents[1] / "package" / "saved" / "0.1.0"
SIGNS = {  # of each row in each problem; 0 if it has no part in it
    "ovr": [np.where(y == k, 1, -1) for k in range(3)],
    "ovo": [1 * (y == first) - (y == second) for first, second in [(0, 1), (0, 2), (1, 2)]],
}


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("scheme", SIGNS)
def test_rows_replay_the_perceptron(scheme, shuffle, container):
    model = Perceptron(trace=True, shuffle=shuffle, multi_class=scheme, max_iter=9)
    for trace, signs in zip(model.fit(container(X), y).trace_, SIGNS[scheme], strict=True):
        a = np.zeros(3)
        assert trace.rows[0] == -1
        assert len(trace.rows) > 10
        for row, weights in zip(trace.rows[1:], trace.weights[1:], strict=True):
            assert signs[row] != 0
            assert signs[row] * (Y[row] @ a) <= 0
            a = a + signs[row] * Y[row]
            np.testing.assert_allclose(weights, a, atol=1e-12)


def test_rows_replay_the_lms_rule():
    trace = WidrowHoff(trace=True, step=0.01, max_iter=3).fit(X, y == 1).trace_
    a = np.zeros(3)
    for row in trace.rows[1:]:
        a = a + 0.01 * (SIGNS["ovr"][1][row] - Y[row] @ a) * Y[row]
    np.testing.assert_allclose(trace.weights[-1], a)


def test_whitened_lms_visits_each_row_of_its_problem_once_an_epoch():
    trace = WidrowHoff(trace=True, multi_class="ovo", max_iter=1).fit(X, y).trace_[2]
    assert sorted(trace.rows) == [-1, *np.flatnonzero(y > 0)]


@pytest.mark.parametrize("kind", [Perceptron, WidrowHoff])
def test_batch_update_has_no_row(kind):
    for trace in kind(trace=True, mode="batch", multi_class="ovo", max_iter=5).fit(X, y).trace_:
        assert trace.rows.tolist() == [-1] * len(trace.steps) != [-1]


@pytest.mark.parametrize("entries", [2, 16, 64])
def test_thinned_trace_keeps_the_rows_of_its_entries(entries, monkeypatch):
    model = Perceptron(trace=True, shuffle=True, multi_class="ovo", max_iter=40)
    wholes = model.fit(X, y).trace_
    monkeypatch.setattr(training, "TRACE_ENTRIES", entries)
    for thin, whole in zip(model.fit(X, y).trace_, wholes, strict=True):
        assert len(thin.rows) < len(whole.rows)
        np.testing.assert_array_equal(thin.rows, whole.rows[thin.steps])
        assert f"thinned to {len(thin.rows)} entries" in str(thin)


def test_trace_is_still_made_of_four_arrays():
    trace = Trace(np.arange(2), np.ones((2, 2)), np.ones(2), np.ones(2, int))
    assert trace.rows is None
    assert str(trace).splitlines()[1].split() == ["update", "errors", "criterion", "w[0]", "b"]


def test_released_traces_open_without_rows():
    pickled = pickle.loads((RELEASED / "perceptron.pickle").read_bytes())[0]
    for model in (pickled, wm.load(RELEASED / "perceptron.wm")):
        assert [trace.rows for trace in model.trace_] == [None] * 3
        assert "class é against the rest" in str(model.trace_)
        assert "criterion" in str(model.trace_[0])


def test_rows_and_names_come_back(tmp_path):
    model = Perceptron(trace=True, multi_class="ovo", max_iter=3).fit(X, y)
    wm.save(model, tmp_path / "model")
    pickled = pickle.loads(pickle.dumps(model))
    for twin in (wm.load(tmp_path / "model"), pickled, copy.deepcopy(model)):
        assert isinstance(twin.trace_, tuple)
        assert str(twin.trace_) == str(model.trace_)
        for ours, theirs in zip(model.trace_, twin.trace_, strict=True):
            np.testing.assert_array_equal(ours.rows, theirs.rows, strict=True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows[1:],
        lambda rows: rows * 1.0,
        lambda rows: rows.tolist(),
        lambda rows: rows + 1,
        lambda rows: np.append(rows[:-1], -2),
    ],
)
def test_file_with_bad_rows_is_refused(spoil, tmp_path, monkeypatch):
    model = Perceptron(trace=True, max_iter=3).fit(X, y == 0)
    model.trace_ = replace(model.trace_, rows=spoil(model.trace_.rows))
    with monkeypatch.context() as patch:  # or `save` would refuse it first
        patch.setattr(model_file, "decode", lambda *_: model)
        wm.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"trace_\.rows"):
        wm.load(tmp_path / "model")
