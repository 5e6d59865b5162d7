"""Time the tuner and feature elimination against scikit-learn's: tuning.py DATA_FOLDER [PART...]

The parts are svmguide1, usps, default-grid, no-grid, golub, nested, permutations and memory.
scikit-learn's search of usps takes several minutes, and so does each of the full searches that
--full adds to no-grid.
"""

import argparse
import math
import time
import tracemalloc
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.feature_selection import RFE
from sklearn.model_selection import (
    GridSearchCV,
    permutation_test_score,
    train_test_split,
)
from sklearn.preprocessing import MinMaxScaler, scale
from workloads import CS, FOLDS, GAMMAS, Folders, cadata, read_dense, svmguide1_rows, usps_rows

from widemargin import SVC, SVCCV, SVMRFE, SVR, SVRCV, nested_cv
from widemargin.selection import race
from widemargin.table import TableModel


def compare(name, ours, theirs, X, y):
    ours.fit(X, y)  # compiles
    seconds = []
    for model in (ours, theirs):
        started = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - started)
    ratio = seconds[1] / seconds[0]
    print(f"{name}: ours {seconds[0]:.2f} s, scikit-learn {seconds[1]:.1f} s, {ratio:.1f}x")


def compare_grids(name, X, y):
    ours = SVCCV(CS, GAMMAS, cv=FOLDS, n_jobs=2)
    theirs = GridSearchCV(svm.SVC(), {"C": CS, "gamma": GAMMAS}, cv=FOLDS, n_jobs=2)
    compare(name, ours, theirs, X, y)
    apart = np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"])
    certified = ours.cv_results_["converged"].sum()
    print(f"  {certified} of {len(apart)} settings certified; scores differ by {apart.max():.4f}")


def svmguide1(folders):
    compare_grids("svmguide1", *svmguide1_rows(folders))


def usps(folders):
    compare_grids("usps", *usps_rows(folders))


def default_grid(folders):
    (X, y), (X_test, y_test) = (read_dense(folders, name) for name in ("svmguide1", "svmguide1.t"))
    scaler = MinMaxScaler((-1, 1)).fit(X)
    search = SVCCV().fit(scaler.transform(X), y)
    accuracy = search.score(scaler.transform(X_test), y_test)
    count = len(search.cv_results_["params"])
    print(f"default grid: {search.best_params_} of {count} settings, {accuracy:.3%} on svmguide1.t")


def bank(folders):
    table = pd.read_csv(folders.data / "bank-additional-full.csv.xz", sep=";")
    table = table.sample(frac=1, random_state=0)
    y = table.pop("y")
    return table[:33_000], table[33_000:], y[:33_000], y[33_000:]


def adult(folders):
    paths = (folders.data / f"adult.{part}.xz" for part in ("data", "test"))
    tables = [pd.read_csv(path, skipinitialspace=True) for path in paths]
    return *tables, *(table.pop("income").str.rstrip(".") for table in tables)


def ijcnn1(folders):
    (X, y), (X_test, y_test) = (read_dense(folders, name) for name in ("ijcnn1", "ijcnn1.t"))
    return X, X_test, y, y_test


def houses(folders):
    return train_test_split(*cadata(folders), train_size=17_000, random_state=0)


def timed(model, X, X_test, y, y_test):
    """The seconds of a fit, and the test score. A table is encoded as the command line does it."""
    model = TableModel(model) if isinstance(X, pd.DataFrame) else model
    started = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - started, model.score(X_test, y_test)


def no_grid(folders, full=False):
    cases = {"bank": bank, "adult": adult, "ijcnn1": ijcnn1, "cadata": houses}
    for name, load in cases.items():
        plain, tuner = (SVR, SVRCV) if load is houses else (SVC, SVCCV)
        data = load(folders)
        timed(tuner(), *(part[:12_000] for part in data))  # compiles
        unit, score = min(timed(plain(), *data) for _ in range(3))
        print(f"{name}, {len(data[0]):,} rows: a default fit {unit:.2f} s, test score {score:.4f}")
        for title, fewest in [("race", race.FEWEST_ROWS)] + [("full search", math.inf)] * full:
            with patch.object(race, "FEWEST_ROWS", fewest):
                seconds, score = timed(tuner(), *data)
            print(f"  {title} {seconds:.1f} s, {seconds / unit:.1f} fits, test score {score:.4f}")


def golub(folders):
    X, y = read_dense(folders, "golub.train")
    compare("golub", SVMRFE(1), RFE(svm.SVC(kernel="linear"), n_features_to_select=1), scale(X), y)


def nested(folders):
    parts = (read_dense(folders, f"golub.{part}") for part in ("train", "test"))
    X, y = map(np.concatenate, zip(*parts, strict=True))
    table = {f"gene {number}": column for number, column in enumerate(X.T)}
    nested_cv(SVMRFE(step="halve"), X, y)  # compiles
    cases = [({}, 0), ({"step": "halve"}, 0), ({"step": "halve"}, 20)]
    for arguments, count in cases:
        started = time.perf_counter()
        found = nested_cv(TableModel(SVMRFE(**arguments)), table, y, cv=FOLDS, permutations=count)
        seconds, sizes = time.perf_counter() - started, [len(kept) for kept in found.selected]
        print(f"golub, {arguments}, {count} permutations: {seconds:.1f} s, {found}, genes {sizes}")


def permutations(folders):
    X, y = read_dense(folders, "colon-cancer")
    ours = partial(nested_cv, SVC(kernel="linear"), X, y)
    theirs = partial(permutation_test_score, svm.SVC(kernel="linear"), X, y, n_jobs=-1)
    ours(permutations=10), theirs(n_permutations=10)  # compiles, and starts the workers
    for scoring in ("accuracy", "roc_auc"):
        started = time.perf_counter()
        found = ours(permutations=1000, scoring=scoring)
        between = time.perf_counter()
        score, _, p_value = theirs(n_permutations=1000, scoring=scoring)
        seconds = between - started, time.perf_counter() - between
        print(
            f"colon-cancer, {scoring}: ours {seconds[0]:.2f} s, scikit-learn {seconds[1]:.1f} s, "
            f"{seconds[1] / seconds[0]:.1f}x\n  scores {found.mean:.4f} and {score:.4f}, "
            f"p {found.p_value:.4f} and {p_value:.4f}"
        )


def memory(folders):
    X, y = read_dense(folders, "ijcnn1")
    X, y, budget = X[:20_000], y[:20_000], 100
    search = SVCCV([1, 8, 64], [0.5, 2], cache_size=budget).fit(X, y)  # compiles
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    matrix = 8 * len(X) ** 2 / 2**20
    print(f"memory: {peak:.0f} MB at most, with cache_size={budget} and a {matrix:.0f} MB matrix")


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (svmguide1, usps, default_grid, no_grid, golub, nested, permutations, memory)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help="by default, all")
    parser.add_argument("--full", action="store_true", help="no-grid: also search without a race")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    parts = PARTS | {"no-grid": partial(no_grid, full=arguments.full)}
    for name in arguments.parts:
        parts[name](Folders(arguments.data, fashion=arguments.data))


if __name__ == "__main__":
    main()
