"""A scheduler that has no workers, or has gone."""

import pytest
from dask_data import blobs, uneven
from distributed import Client

from widemargin import SVC, LinearSVC
from widemargin.backends.dask import session
from widemargin.cli.cluster import local_cluster


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=str)
def test_the_cause_is_named(monkeypatch, model):
    monkeypatch.setattr(session, "PATIENCE", 0.1)
    X, y = blobs(50)
    with local_cluster(0) as cluster, Client(cluster.scheduler_address, timeout=1):
        with pytest.raises(ValueError, match="has no workers"):
            model.fit(uneven(X), y)
        cluster.close()
        with pytest.raises((ConnectionError, ValueError), match=r"cannot be reached|an active"):
            model.fit(uneven(X), y)
