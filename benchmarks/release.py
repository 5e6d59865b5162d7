"""Race another widemargin, on the twelve workloads and on two given grids.

    python benchmarks/release.py DATA_FOLDER RELEASE_FOLDER

The folder holds its package. Each version has a process of its own, and they take turns, so that a
slow spell of the machine falls on both. A gain is the median over the turns.
"""

import importlib
import multiprocessing
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from race import OURS, arguments_of, search_first
from workloads import CS, FASHION, FOLDS, GAMMAS, GRID_ROWS, WORKLOADS, Folders


def timed_fit(name, arguments, X, y):
    """The seconds, and a search's scores."""
    model = getattr(importlib.import_module(OURS), name)(**arguments)
    seconds = timeit.timeit(lambda: model.fit(X, y), number=1)
    return seconds, getattr(model, "cv_results_", {}).get("mean_test_score", 0)


def gain(title, pools, turns, *job):
    _, *rounds = (
        [pool.submit(timed_fit, *job).result() for pool in pools] for _ in range(1 + turns)
    )
    ours, theirs = np.array([[seconds for seconds, _ in each] for each in rounds]).T
    apart = np.abs(rounds[0][0][1] - rounds[0][1][1]).max()
    scores = f"; scores within {apart:.4f}" * (job[0] == "SVCCV")
    print(f"{title}: {np.median(ours):.2f} s, {np.median(theirs / ours):.2f}x{scores}", flush=True)
    return np.median(theirs / ours)


if __name__ == "__main__":
    data, release = map(Path, sys.argv[1:])
    folders, context = Folders(data, FASHION), multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, context, search_first, (folder,)) for folder in (None, release)]
    gains = [
        gain(name, pools, 9, each.estimator, arguments_of(each), *each.load(folders))
        for name, each in WORKLOADS.items()
    ]
    print(f"geometric mean {geometric_mean(gains):.2f}, least {min(gains):.2f}")
    for name, load in GRID_ROWS.items():
        grid = {"Cs": CS, "gammas": GAMMAS, "cv": FOLDS}
        gain(f"grid on {name}", pools, 5, "SVCCV", grid, *load(folders))
