"""Fits on local Dask clusters of one and of two single-threaded workers.

    python benchmarks/cluster.py make FOLDER      writes 4 GB of synthetic rows as Zarr
    python benchmarks/cluster.py linear FOLDER    a linear SVM on them
    python benchmarks/cluster.py kernel FOLDER    an RBF SVM on the first 150,000 (--rows)

The workers share 3 GB. A time includes reading the data, and leaves out starting and compiling.
"""

import argparse
import os
import pickle
import threading
import time
from pathlib import Path

import dask.array as da
import numpy as np
import psutil

from widemargin import SVC, LinearSVC
from widemargin.backends.dask.session import Session
from widemargin.cli.cluster import local_cluster

ROWS, WIDTH, BLOCK = 10_000_000, 50, 125_000


def make(folder):
    random = da.random.default_rng(0)
    X = random.standard_normal((ROWS, WIDTH), chunks=(BLOCK, -1))
    X.to_zarr(folder / "X", compressors=None)
    scores = da.from_zarr(folder / "X") @ np.full(WIDTH, WIDTH**-0.5)
    (scores + 0.5 * random.standard_normal(ROWS, chunks=BLOCK) > 0).to_zarr(folder / "y")


class Meter:
    """The peak memory of this process and of each worker, and the traffic of each round trip."""

    def __init__(self, pids):
        self.processes = [psutil.Process(), *map(psutil.Process, pids)]
        self.peaks, self.calls = [0] * len(self.processes), {}
        self._stop = threading.Event()

    def __enter__(self):
        self._call_each = call_each = Session.call_each

        def counted(session, function, arguments):
            started = time.perf_counter()
            results = call_each(session, function, arguments)
            seconds = time.perf_counter() - started
            if function.__name__ == "summaries":
                print(f"Blocks on each worker: {[len(blocks) for blocks in results]}")
            name = (arguments[0][0] if function.__name__ == "map" else function).__name__
            self.calls.setdefault(name, []).append((_size(arguments), _size(results), seconds))
            return results

        Session.call_each = counted
        threading.Thread(target=self._watch).start()
        return self

    def __exit__(self, *exception):
        Session.call_each = self._call_each
        self._stop.set()

    def _watch(self):
        while not self._stop.wait(0.05):
            now = [process.memory_info().rss for process in self.processes]
            self.peaks = np.maximum(self.peaks, now)


def _size(messages):
    """Bytes for one worker, on average."""
    buffers = []
    sizes = [len(pickle.dumps(one, 5, buffer_callback=buffers.append)) for one in messages]
    return (sum(sizes) + sum(buffer.raw().nbytes for buffer in buffers)) / len(messages)


def timed(model, X, y, n_workers):
    from distributed import Client

    limit = 3e9 / n_workers
    cluster = local_cluster(n_workers, threads_per_worker=1, memory_limit=limit)
    with cluster, Client(cluster) as client:
        model.fit(X[:4000].rechunk((500, -1)), y[:4000].rechunk(500))
        X.sum().compute()  # so that both clusters find the files in the system's cache
        with Meter(client.run(os.getpid).values()) as meter:
            started = time.perf_counter()
            certificate = model.fit(X, y).certificate_
            seconds = time.perf_counter() - started
    peaks = ", ".join(f"{peak / 1e6:.0f}" for peak in meter.peaks)
    print(f"{n_workers} worker(s): {seconds:.1f} s; peak MB of client and workers: {peaks}")
    print(f"  {certificate!r}")
    for name, sizes in meter.calls.items():
        out, back, wait = np.mean(sizes, axis=0) * [1e-3, 1e-3, 1e3]
        traffic = f"{out:7.1f} kB to a worker, {back:7.1f} kB back"
        print(f"  {len(sizes):4} x {name:20} {wait:6.0f} ms, {traffic}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("make", "linear", "kernel"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=150_000, help="of the kernel fit")
    parser.add_argument("--runs", type=int, default=3, help="on each cluster, in turns")
    arguments = parser.parse_args()
    if arguments.what == "make":
        make(arguments.folder)
        return
    X, y = da.from_zarr(arguments.folder / "X"), da.from_zarr(arguments.folder / "y")
    model = LinearSVC(loss="hinge", tol=1e-4)
    if arguments.what == "kernel":
        model, X, y = SVC(gamma=0.01, n_jobs=1), X[: arguments.rows], y[: arguments.rows]
    times = [[timed(model, X, y, count) for count in (1, 2)] for _ in range(arguments.runs)]
    one, two = np.median(times, axis=0)
    print("Ratios:", *(f"{alone / paired:.2f}" for alone, paired in times))
    print(f"Medians: {one:.1f} s and {two:.1f} s. Two workers are {one / two:.2f} times one.")
    if arguments.what == "kernel":
        X, y = X.compute(), y.compute()
        model.fit(X[:4000], y[:4000])
        started = time.perf_counter()
        model.set_params(n_jobs=2).fit(X, y)
        print(f"In memory on 2 threads: {time.perf_counter() - started:.1f} s")
        print(f"  {model.certificate_!r}, {len(model.support_)} support vectors")


if __name__ == "__main__":
    main()
