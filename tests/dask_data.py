"""Data cut into awkward blocks, and looks at a cluster, for the tests of Dask."""

import time

import dask.array as da
import numpy as np
import scipy.sparse as sp


def blobs(n_rows=1200, width=6, n_classes=2, seed=0):
    """Sorted by class, so that most blocks hold one class."""
    random = np.random.default_rng(seed)
    y = np.sort(random.integers(n_classes, size=n_rows))
    return random.normal(size=(n_rows, width)) + random.normal(size=(n_classes, width))[y], y


def uneven(array, sparse=False):
    """Five blocks: two empty, and one of a single row."""
    n = len(array)
    heights = (0, n // 10, 1, 0, n - n // 10 - 1)
    blocks = da.from_array(array, (heights, *array.shape[1:]))
    return blocks.map_blocks(sp.csr_array, meta=sp.csr_array((0, 0))) if sparse else blocks


def wait_until_idle(client):
    """Fails unless the scheduler forgets every task, and the workers every shard."""

    def left():
        tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        return tasks + sum(client.run(_count_shards).values())

    deadline = time.monotonic() + 20
    while left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not left()


def _shard_counter():
    def count():  # nested, so that it is sent by value: workers cannot import the tests
        import gc

        gc.collect()
        return sum(type(value).__name__ in ("Held", "Shard") for value in gc.get_objects())

    return count


_count_shards = _shard_counter()
