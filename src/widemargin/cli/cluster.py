"""`train --scheduler` and `train --workers`: the fits run on a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from widemargin.arrays import Matrix
from widemargin.backends.dask.session import PATIENCE, Session
from widemargin.native.threads import thread_count

BLOCK_ENTRIES = 2**23
BLOCKS_FOR_WORKER = 4


def wants_cluster(options: dict[str, Any]) -> bool:
    return options["scheduler"] is not None or options["workers"] is not None


@contextmanager
def cluster_for(options: dict[str, Any]) -> Iterator[None]:
    """Make a client active, if the flags ask for one."""
    address, n_workers = options["scheduler"], options["workers"]
    if not wants_cluster(options):
        yield
        return
    if address is not None and n_workers is not None:
        raise click.UsageError("--scheduler joins a cluster and --workers starts one: give one.")
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("A cluster needs Dask: pip install 'widemargin[dask]'.") from None
    if address is None:
        with local_cluster(n_workers) as cluster, Client(cluster):
            yield
        return
    try:
        client = Client(address, timeout=PATIENCE / 2)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"The Dask scheduler at {address} cannot be reached: {error}"
        ) from None
    with client:
        yield


def local_cluster(n_workers: int, **settings: Any) -> Any:
    """Worker processes that share this machine's cores, and listen on loopback only."""
    import dask
    from distributed import LocalCluster

    usual = {
        "threads_per_worker": max(1, thread_count(None) // max(1, n_workers)),
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",  # Dask serves its health pages even with no dashboard
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL,
    }
    # Nobody can read the profile without a dashboard, and sampling it takes the workers' cores.
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        return LocalCluster(n_workers=n_workers, **usual | settings)


def fit_on_cluster(estimator: Any, X: Matrix, y: Any, sample_weight: Any) -> Any:
    """Cut the features into blocks for the workers."""
    import dask.array as da

    count = max(BLOCKS_FOR_WORKER * len(Session().workers()), X.size // BLOCK_ENTRIES)
    blocks = da.from_array(X, (-(-X.shape[0] // count), -1), name=False, asarray=False)
    return estimator.fit(
        blocks, y, **{} if sample_weight is None else {"sample_weight": sample_weight}
    )
