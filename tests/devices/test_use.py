"""Stopping, errors, saved models and the command line, with a device."""

import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from manual_pages import DOCS, check_page
from numpy.testing import assert_allclose
from pretend_card import PretendCard
from reference import blobs
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from widemargin import SVC, SVCCV, SVMRFE
from widemargin.backends.torch import matrix
from widemargin.cli.commands import main
from widemargin.io import write_libsvm


def after_tiles(monkeypatch, count, act):
    """Returns the list of the tiles that have been computed."""
    profile, tiles = matrix._profile, []

    def counted(*arguments):
        tiles.append(1)
        if len(tiles) == count:
            act()
        return profile(*arguments)

    monkeypatch.setattr(matrix, "_profile", counted)
    return tiles


def test_ctrl_c_leaves_a_point_to_go_on_from(device, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    X, y = blobs(4000, 5)
    tiles = after_tiles(monkeypatch, 0, interrupt)
    cold = SVC(C=10, device=device).fit(X, y)
    after_tiles(monkeypatch, len(tiles) - 4, interrupt)
    model = SVC(C=10, device=device, warm_start=True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.fit(X, y).certificate_.converged
    assert model.n_iter_[0] < cold.n_iter_[0] / 2


def test_max_time_ends_a_product_between_its_tiles(device, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    tiles = after_tiles(monkeypatch, 30, lambda: now.__setitem__(0, 1e6))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = wm.OneClassSVM(device=device, max_time=5, cache_size=0.1).fit(blobs(4000, 5)[0])
    assert model.certificate_.status == "max_time"
    assert 30 <= len(tiles) < 60  # its first product alone has hundreds


def test_progress_is_shown(device, capsys):
    SVC(device=device, verbose=True).fit(*blobs(1000))
    assert "violation" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["cuda:99", "mps"])
def test_an_absent_device_is_an_error(name):
    if name == "mps" and torch.backends.mps.is_available():
        pytest.skip("it is present")
    X, y = blobs(50)
    with pytest.raises(ValueError, match=f"device='{name}' is not available: .*device='cpu'"):
        SVC(device=name).fit(X, y)
    with pytest.raises(ValueError, match="not available"):
        SVC().fit(X, y).set_params(device=name).predict(X)


def test_a_card_beyond_the_last_is_named(card):
    with pytest.raises(ValueError, match="the last card that PyTorch finds is 'cuda:1'"):
        SVC(device="cuda:2").fit(*blobs(50))


@pytest.mark.parametrize(
    ("model", "make", "message"),
    [
        (SVC(kernel="precomputed"), lambda X: X @ X.T, "precomputed"),
        (SVCCV(kernel=lambda a, b: a @ b.T), np.asarray, "Python computes"),
        (SVC(), da.from_array, "Dask"),
        (SVMRFE(), np.asarray, "only on the CPU"),
        (SVC(), lambda X: torch.tensor(X)[:, 0], r"shape \(50,\)"),
        (SVC(), lambda X: torch.tensor(X) * 1j, "must be real"),
        (SVC(), lambda X: torch.tensor(X).log(), "NaN or infinity"),
        (SVC(), lambda X: np.where(X > 2, np.inf, X), "NaN or infinity"),
        (SVC(gamma=1), lambda X: X * 1e200, "overflow"),
        (SVC(kernel=wm.kernels.ChiSquared()), np.asarray, "negative"),
    ],
)
def test_what_a_device_cannot_take_is_refused(model, make, message):
    X, y = blobs(50)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(device="torch:cpu").fit(make(X), y)


def test_a_tensor_of_another_width_is_refused(card):
    model = SVC(device="cuda").fit(*blobs(50, 4))
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(torch.zeros((2, 3), device="cuda"))


def test_the_cpu_takes_its_own_tensors_but_not_a_cards(card):
    X, y = blobs(50)
    rows = torch.tensor(X, requires_grad=True)
    assert_allclose(
        SVC().fit(rows, y).decision_function(rows), SVC().fit(X, y).decision_function(X)
    )
    with pytest.raises(TypeError, match=r"Set device='cuda', or pass X.cpu\(\)"):
        SVC().fit(rows.to("cuda"), y)


WITHOUT_PYTORCH = """
import pickle, sys, warnings
import numpy as np
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'")
sys.meta_path.insert(0, NoTorch())
import widemargin as wm
X, scores = np.load("X.npy"), np.load("scores.npy")
for model in wm.load("model.wm"), pickle.load(open("model.pickle", "rb")):
    with warnings.catch_warnings(record=True, action="always") as said:
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-12)
    print(said[0].message)
model.fit(X, X[:, 0] > 0)
"""


def test_a_saved_model_predicts_without_pytorch_but_a_fit_needs_it(tmp_path):
    X, y = blobs(300, 4, 3)
    model = SVCCV([1], [0.3], cv=2, device="torch:cpu").fit(torch.tensor(X), y)
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "scores.npy", model.decision_function(X))
    wm.save(model, tmp_path / "model.wm")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    command = [sys.executable, "-c", WITHOUT_PYTORCH]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("predicts on the CPU, as device='torch:cpu' needs PyTorch") == 2
    assert "ValueError: device='torch:cpu' needs PyTorch" in done.stderr
    assert "extra 'gpu'" in done.stderr


def test_the_command_line_trains_and_predicts_on_a_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_libsvm(*blobs(400), "rows")

    def run(line):
        before, result = card.waits, CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return card.waits > before, result.stdout

    with PretendCard("cuda:1") as card:
        assert run("train rows --device cuda:1 -o model.wm")[0]
        there, here = run("predict model.wm rows"), run("predict model.wm rows --device cpu")
        refused = CliRunner().invoke(main, ["predict", "model.wm", "rows", "--device", "cuda:7"])
    assert (there[0], here[0], there[1]) == (True, False, here[1])
    assert refused.exit_code
    assert "not available" in refused.stderr


def test_the_manuals_examples():
    check_page(DOCS / "gpu.md")
