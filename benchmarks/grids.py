"""Time `SVCCV` on LIBSVM's grid beside another widemargin's: grids.py DATA_FOLDER RELEASE_FOLDER"""

import importlib
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from race import OURS, best_in_turns, search_first
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import minmax_scale
from workloads import Folders, read_dense

CS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)  # those of LIBSVM's grid.py
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def svmguide1_rows(folders):
    X, y = read_dense(folders, "svmguide1")
    return minmax_scale(X, (-1, 1)), y


def usps_rows(folders):
    X, y = read_dense(folders, "usps")
    return X[:3000], y[:3000]


def search(X, y):
    tuner = importlib.import_module(OURS).SVCCV(CS, GAMMAS, cv=FOLDS)
    return tuner.fit(X, y).cv_results_["mean_test_score"]


def search_in(pool, X, y):
    return pool.submit(search, X, y).result()


if __name__ == "__main__":
    data, release = map(Path, sys.argv[1:])
    context = multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, context, search_first, (folder,)) for folder in (None, release)]
    for name, load in {"svmguide1": svmguide1_rows, "usps": usps_rows}.items():
        searches = [partial(search_in, pool, *load(Folders(data, data))) for pool in pools]
        apart = np.abs(searches[0]() - searches[1]()).max()  # which also compiles
        ours, theirs = best_in_turns(searches, 4)
        print(f"{name}: {ours:.2f} s, {theirs / ours:.2f}x the release; scores within {apart:.4f}")
