"""Time a PyTorch device beside our CPU backend, and check both fits independently.

    python benchmarks/gpu.py cuda [CASE ...]

It needs no data files: the usual cases are made here. The Fashion-MNIST ones join them if its
folder exists, and `--data` adds the twelve workloads. `torch:cpu --count` pretends that
the CPU is a card, and says what a fit asks of it and how long the host's part takes.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import kkt
import numpy as np
from sklearn.datasets import make_friedman1
from workloads import FASHION, WORKLOADS, Folders, Workload, embeddings, fashion

import widemargin

TOL = 1e-3
MADE = {
    "embeddings-20k": Workload(lambda _: embeddings(20_000, 768, 10), C=10, gamma=1),
    "embeddings-200k": Workload(lambda _: embeddings(200_000, 768, 10), C=10, gamma=1),
    "friedman-30k": Workload(
        lambda _: make_friedman1(30_000, noise=1, random_state=0), 10, 0.5, "SVR"
    ),
}
IMAGES = {
    "fashion-60k": Workload(partial(fashion, rows=60_000), C=10, gamma=0.01),
    "shirt-20k": WORKLOADS["shirt-20k"],
}


def timed(act: Any) -> float:
    start = time.perf_counter()
    act()
    return time.perf_counter() - start


def best_fit(model: Any, X: Any, y: np.ndarray) -> float:
    """A short fit runs again, as the first may have loaded code."""
    times = [timed(partial(model.fit, X, y))]
    while len(times) < 3 and sum(times) < 15:
        times.append(timed(partial(model.fit, X, y)))
    return min(times)


def counts(here: Any, there: Any, X: Any, y: np.ndarray) -> dict[str, float]:
    """The two backends take turns, and the times are medians."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from pretend_card import PretendCard, count_rounds

    times, started = [], time.perf_counter()
    while len(times) < 3 or (len(times) < 9 and time.perf_counter() < started + 60):
        with PretendCard() as card, count_rounds(card) as rounds:
            host = timed(partial(there.set_params(device="cuda").fit, X, y)) - card.seconds
        times.append((timed(partial(here.fit, X, y)), host))
    (whole, host), (waits, moved) = np.median(times, axis=0), np.max(rounds, axis=0)
    row = {"CPU fit": whole, "host's part": host, "% of CPU fit": 100 * host / whole}
    return row | {"rounds": len(rounds), "waits": waits, "MB": moved / 2**20}


def compare(
    workload: Workload, X: Any, y: np.ndarray, device: str, count: bool
) -> dict[str, float]:
    kind = partial(getattr(widemargin, workload.estimator), C=workload.C, gamma=workload.gamma)
    here, there = (kind(tol=TOL, cache_size=2000, device=name) for name in ("cpu", device))
    if count:
        row = counts(here, there, X, y)
    else:
        row = {"CPU fit": best_fit(here, X, y), "device fit": best_fit(there, X, y)}
        row["speed-up"] = row["CPU fit"] / row["device fit"]
        queries = X[:10_000]
        ours, theirs = (timed(partial(model.predict, queries)) for model in (there, here))
        row["predict speed-up"] = theirs / ours
    X = X.astype(np.float64)
    models = (here, there)
    row["violation"] = max(kkt.violation(m, X, y, workload.C, workload.gamma) for m in models)
    if not (row["violation"] <= TOL and all(model.certificate_.converged for model in models)):
        raise SystemExit(f"A fit is not optimal, so its time does not count: {row}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", help="cuda, cuda:1, mps or torch:cpu")
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(MADE | IMAGES)}")
    parser.add_argument("--data", type=Path, help="the folder of the twelve workloads")
    parser.add_argument("--fashion", type=Path, default=FASHION)
    parser.add_argument("--count", action="store_true", help="pretend the card, and count")
    options = parser.parse_intermixed_args()
    cases = (
        MADE | (IMAGES if options.fashion.exists() else {}) | (WORKLOADS if options.data else {})
    )
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case, or its data is missing: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    for number, name in enumerate(options.cases or cases):
        X, y = cases[name].load(Folders(options.data, options.fashion))
        row = compare(cases[name], X, y, options.device, options.count)
        if not number:
            print(f"{'':16}", *(f"{heading:>11}" for heading in row))
        cells = (f"{value:>{max(11, len(heading))}.4g}" for heading, value in row.items())
        print(f"{name:16}", *cells, flush=True)


if __name__ == "__main__":
    main()
