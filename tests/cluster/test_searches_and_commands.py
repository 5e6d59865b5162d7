"""The tuners and the command line on a cluster."""

import json
import socket

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from dask_data import blobs, wait_until_idle
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, SVCCV, load
from widemargin.backends.dask.session import Session
from widemargin.cli.commands import main
from widemargin.selection import cluster as spreading
from widemargin.selection import race


@pytest.mark.parametrize("gammas", [[0.1], [0.01, 0.1, 1.0]], ids=["folds", "gammas"])
def test_a_search_is_spread_and_scores_as_on_one_machine(request, monkeypatch, gammas):
    X, y = blobs(300, n_classes=3)
    search = SVCCV(Cs=[0.1, 10], gammas=gammas, tol=1e-6)
    wanted = search.fit(X, y).cv_results_
    client = request.getfixturevalue("client")
    monkeypatch.setattr(spreading, "map_here", None)
    found = search.fit(X, y).cv_results_
    for fold in range(5):
        name = f"split{fold}_test_score"
        np.testing.assert_allclose(found[name], wanted[name])
    wait_until_idle(client)


def test_a_race_is_spread_and_ends_as_on_one_machine(request, monkeypatch):
    monkeypatch.setattr(race, "FEWEST_ROWS", 200)
    monkeypatch.setattr(race, "FEWEST_IN_FIRST", 40)
    X, y = blobs(300, n_classes=3)
    search = SVCCV(gammas=[0.1], cv=2, tol=1e-6)
    wanted = search.fit(X, y).cv_results_
    client = request.getfixturevalue("client")
    monkeypatch.setattr(spreading, "map_here", None)
    found = search.fit(X, y).cv_results_
    for name in ("param_C", "n_rows", "mean_test_score"):
        np.testing.assert_allclose(found[name], wanted[name])
    wait_until_idle(client)


@pytest.fixture
def train(tmp_path):
    dump_svmlight_file(*blobs(200), str(tmp_path / "rows"), zero_based=False)

    def train(*flags, data="rows"):
        paths = [str(tmp_path / data), "-o", str(tmp_path / "model")]
        return CliRunner().invoke(main, ["train", *paths, *flags], catch_exceptions=False)

    return train


@pytest.fixture
def placements(monkeypatch):
    seen, place = [], Session.place
    monkeypatch.setattr(Session, "place", lambda *both: seen.append(both[1]) or place(*both))
    return seen


def test_scheduler_flag(cluster, train, placements, tmp_path):
    assert train("--scheduler", cluster.scheduler_address).exit_code == 0
    assert placements
    wanted = SVC().fit(*blobs(200)).certificate_.dual
    assert load(tmp_path / "model").certificate_.dual == pytest.approx(wanted, rel=1e-4)
    refused = train("--scheduler", cluster.scheduler_address, "--model", "Perceptron")
    assert "Perceptron cannot train on a Dask collection" in refused.output


def test_workers_flag_on_a_table(train, placements, tmp_path):
    rows = [f"{number},{'ab'[number % 2]},{'xy'[number < 20]}" for number in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["size,kind,label", *rows]))
    flags = "--workers", "1", "--target", "label", "--model", "LinearSVC", "--json"
    assert json.loads(train(*flags, data="t.csv").stdout)["saved"]
    assert placements
    assert type(load(tmp_path / "model").estimator_).__name__ == "LinearSVC"


def test_a_local_cluster_listens_on_loopback_only(client):
    ours = [psutil.Process(), *psutil.Process().children()]
    hosts = {
        link.laddr.ip
        for process in ours
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}


def test_an_unreachable_scheduler_is_named(train):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, and never listening
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = train("--scheduler", address)
    assert result.exit_code == 1
    assert f"The Dask scheduler at {address} cannot be reached" in result.output
