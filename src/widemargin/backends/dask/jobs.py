"""Independent jobs on the user's cluster, for searches whose data is in memory."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from widemargin.backends.dask.session import Session, quietly, unchanged


class Cancelled(Exception):
    """Nobody waits for this job any longer."""


def has_cluster() -> bool:
    """Whether a client is active. Inside a task there is none: waiting there could deadlock."""
    if "distributed" not in sys.modules:
        return False
    from distributed import default_client, get_worker

    try:
        get_worker()
    except ValueError:
        try:
            return not default_client().asynchronous
        except ValueError:
            pass
    return False


def run_jobs(
    session: Session, shared: Any, jobs: Sequence[Callable[[Any], Any]]
) -> Iterator[tuple[int, Any]]:
    """The number and result of each `job(shared)`, as they end. `shared` is sent once."""
    with quietly():
        source = session.client.submit(partial(unchanged, shared), pure=False)
        session.own([source])
        futures = [session.client.submit(job, source, pure=False) for job in jobs]
    numbers = {future.key: number for number, future in enumerate(futures)}
    for future in session.as_completed(futures):
        yield numbers[future.key], future.result()


def stop_if_cancelled(*_: object) -> None:
    """Dask cannot stop a task that has begun, so a long job calls this now and then."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise Cancelled
