"""Race widemargin against scikit-learn and scikit-learn-intelex.

    python benchmarks/race.py DATA_FOLDER [WORKLOAD ...]

Each contender runs alone in a fresh process, on the same float64 input and all cores, with tol=1e-3
and cache_size=2000. A time is the best of two to five runs, or of one that takes over ten seconds.
`--threads 2 4 8` times our fits on so many threads instead, and gives the serial share of a fit.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import os
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import kkt
import numpy as np
import psutil
import scipy.sparse as sp
from scaling import sweep
from workloads import FASHION, WORKLOADS, Folders, Workload

TOL, CACHE_MB, QUERIES = 1e-3, 2000, 10_000
MOST_WARMED = 200_000  # rows. A larger fit finds the code of the smaller ones before it
OURS, SKLEARN, INTELEX = "widemargin", "sklearn.svm", "sklearnex.svm"


@dataclass
class Result:
    fit: float
    predict: float
    predictions: np.ndarray
    model: Any
    peak_mb: float = 0.0


def best_time(act: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 5 and sum(times) < (10 if len(times) == 1 else 4):
        start = time.perf_counter()
        outcome = act()
        times.append(time.perf_counter() - start)
    return min(times), outcome


def best_in_turns(acts: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Each act's best time. They take turns, so that a slow spell of the machine falls on all."""
    times = [[timeit.timeit(act, number=1) for act in acts] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def arguments_of(workload: Workload) -> dict[str, Any]:
    return {"C": workload.C, "gamma": workload.gamma, "tol": TOL, "cache_size": CACHE_MB}


def search_first(folder: Path | None) -> None:
    sys.path[:0] = [str(folder)] if folder else []


def compete(module: str, estimator: str, arguments: dict, X: Any, y: np.ndarray) -> Result:
    warnings.simplefilter("ignore")
    model = getattr(importlib.import_module(module), estimator)(**arguments)
    queries = X[:: -(-X.shape[0] // QUERIES)].copy()
    if module == OURS and X.shape[0] < MOST_WARMED:  # compiling must not count, for a release too
        model.fit(X, y).predict(queries)
    fit, _ = best_time(lambda: model.fit(X, y))
    predict, predictions = best_time(lambda: model.predict(queries))
    names = ("support_", "dual_coef_", "classes_", "epsilon", "certificate_")
    kept = {name: getattr(model, name) for name in names if hasattr(model, name)}
    return Result(fit, predict, predictions, SimpleNamespace(**kept))


def in_fresh_process(
    module: str, workload: Workload, X: Any, y: np.ndarray, folder: Path | None = None
) -> Result:
    """`folder` is where the module is to be found."""
    arguments, context = arguments_of(workload), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, search_first, (folder,)) as pool:
        worker = pool.submit(os.getpid).result()
        running = pool.submit(compete, module, workload.estimator, arguments, X, y)
        process, peak = psutil.Process(worker), 0
        while wait([running], timeout=0.02).not_done:
            peak = max(peak, process.memory_info().rss)
        result = running.result()
    result.peak_mb = peak / 2**20
    return result


def race(workload: Workload, X: Any, y: np.ndarray, peers: list[str]) -> dict[str, Any]:
    ours = in_fresh_process(OURS, workload, X, y)
    results = {}
    for peer in peers:
        # On narrow sparse rows, Intel's extension may prefer them dense; scikit-learn does not.
        is_tried_dense = peer == INTELEX and sp.issparse(X) and X.shape[1] < 1000
        forms = [X, X.toarray()] if is_tried_dense else [X]
        tries = [in_fresh_process(peer, workload, form, y) for form in forms]
        results[peer] = min(tries, key=lambda result: result.fit)
        results[peer].predict = min(result.predict for result in tries)
    input_bytes = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
    row = {"fit": ours.fit, **{peer: result.fit for peer, result in results.items()}}
    row["predict"] = ours.predict
    if results:
        row["speed-up"] = min(result.fit for result in results.values()) / ours.fit
        row["predict speed-up"] = min(result.predict for result in results.values()) / ours.predict
    row["peak MB"], row["allowed MB"] = ours.peak_mb, CACHE_MB + 3 * input_bytes / 2**20 + 400
    row["violation"] = kkt.violation(ours.model, X, y, workload.C, workload.gamma)
    if SKLEARN in results:
        row["% agreeing"] = 100 * np.mean(
            abs(ours.predictions - results[SKLEARN].predictions) < 0.01
        )
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--fashion", type=Path, default=FASHION)
    parser.add_argument(
        "--peers", nargs="*", choices=[SKLEARN, INTELEX], default=[SKLEARN, INTELEX]
    )
    parser.add_argument("--threads", type=int, nargs="+", help="the counts to sweep")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    peers = [peer for peer in options.peers if importlib.util.find_spec(peer.split(".")[0])]
    rows = {}
    for name in options.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        X, y = workload.load(Folders(options.data, options.fashion))
        if options.threads:
            estimator = getattr(importlib.import_module(OURS), workload.estimator)
            make = partial(estimator, **arguments_of(workload))
            row = rows[name] = sweep(make, X, y, [n for n in options.threads if n > 1])
        else:
            row = rows[name] = race(workload, X, y, peers)
        if len(rows) == 1:
            print(f"{'':12}", *(f"{heading:>10}" for heading in row))
        cells = (f"{value:>{max(10, len(heading))}.4g}" for heading, value in row.items())
        print(f"{name:12}", *cells, flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if any(row.get("violation", 0) > TOL for row in rows.values()):
        raise SystemExit("A fit is not optimal, so its time does not count.")
    for figure in (heading for heading in row if "gain" in heading or "-up" in heading):
        values = [row[figure] for row in rows.values()]
        print(f"{figure}: geometric mean {geometric_mean(values):.2f}, least {min(values):.2f}")


if __name__ == "__main__":
    main()
