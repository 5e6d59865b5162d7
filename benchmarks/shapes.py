"""Race the shapes on which overhead counts: wide, hashed, precomputed, many classes, few rows.

    python benchmarks/shapes.py DATA_FOLDER [WORD ...]

A word picks the shapes whose names hold it. The contenders take turns in one process, on the same
input and all cores, and each predicts its training rows. A time is the best of its runs.
"""

import argparse
import importlib
import importlib.util
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from race import INTELEX, OURS, SKLEARN, best_in_turns
from sklearn.datasets import load_diabetes, load_digits, load_iris, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from workloads import FASHION, Data, Folders, cadata, embeddings, fashion, read_dense

SECONDS = 2.0  # for the repeats of one race
MOST_ROUNDS = 200
QUERIES = 300


class Shape(NamedTuple):
    name: str
    load: Callable[[], Data]
    estimator: str = "SVC"
    arguments: tuple[tuple[str, Any], ...] = ()


def wide() -> Data:
    X = np.random.default_rng(0).normal(size=(300, 30_000))
    y = np.arange(300) % 2
    X[:, :100] += 0.3 * y[:, None]
    return X, y


def precomputed(folders: Folders) -> Data:
    X, y = fashion(folders, 4000)
    return rbf_kernel(X, gamma=0.01), y


def many_classes() -> Data:
    random, y = np.random.default_rng(0), np.arange(2500) % 500
    return 2 * random.normal(size=(500, 10))[y] + random.normal(size=(2500, 10)), y


def hashed() -> Data:
    """Rows of 20 words. Five are among those that their class favours."""
    random, y = np.random.default_rng(0), np.arange(2000) % 2
    words = random.integers(2**24, size=(2000, 20), dtype=np.int32)
    favoured = random.integers(2**24, size=300)
    words[:, :5] = favoured[100 * y[:, None] + random.integers(200, size=(2000, 5))]
    starts = np.arange(0, words.size + 1, 20, dtype=np.int32)
    X = sp.csr_matrix((np.ones(words.size), words.ravel(), starts), (2000, 2**24))
    X.sum_duplicates()
    return X, y


def with_outlier(folders: Folders) -> Data:
    X, y = read_dense(folders, "ijcnn1")
    X[0, -1] = 99
    return X[:20_000], y[:20_000]


def first(rows: int, load: Callable[[], Data]) -> Data:
    X, y = (part[:rows] for part in load())
    return scale(X), scale(y) if y.dtype.kind == "f" else y


def shapes(folders: Folders) -> Iterator[Shape]:
    linear, tight = (("kernel", "linear"),), (("C", 10),)
    yield Shape("wide, 300 x 30,000", wide, "SVC", linear)
    yield Shape("wide, 300 x 30,000", wide, "LinearSVC")
    yield Shape("wide, 300 x 30,000", wide, "LinearSVC", (("penalty", "l1"),))
    given = ("kernel", "precomputed"), *tight
    yield Shape("4,000 images' kernel matrix", partial(precomputed, folders), "SVC", given)
    yield Shape("2,500 x 10, 500 classes", many_classes)
    for size in (5000, 384, 100), (6000, 768, 10):
        name = "embeddings, {:,} x {}, {} classes".format(*size)
        yield Shape(name, partial(embeddings, *size), "SVC", tight)
    yield Shape("2,000 hashed rows, 2²⁴ columns", hashed, "SVC", linear)
    yield Shape("cadata, 5,000 rows", partial(first, 5000, partial(cadata, folders)), "NuSVR")
    yield Shape("usps, 10 classes", partial(read_dense, folders, "usps"), "SVC", linear)
    narrow = ("C", 32), ("gamma", 2)
    yield Shape("ijcnn1, 20,000 rows, one far out", partial(with_outlier, folders), "SVC", narrow)
    moons = partial(make_moons, 100, noise=0.3, random_state=0)
    for name, rows, load in (
        ("moons", 100, moons),
        ("iris", 150, partial(load_iris, return_X_y=True)),
        ("digits", 100, partial(load_digits, return_X_y=True)),
    ):
        for estimator in ("SVC", "LinearSVC"):
            yield Shape(f"{name}, {rows} rows", partial(first, rows, load), estimator)
    diabetes = partial(load_diabetes, return_X_y=True)
    yield Shape("diabetes, 100 rows", partial(first, 100, diabetes), "SVR")


def best_times(acts: list[Callable[[], Any]]) -> list[float]:
    """The first run warms up. It counts for a peer, and one that is far behind gets no other."""
    times = [timeit.timeit(act, number=1) for act in acts]
    close = [i for i, time in enumerate(times) if not i or time < max(1.0, 2 * min(times))]
    rounds = int(np.clip(SECONDS / sum(times[i] for i in close), 2, MOST_ROUNDS))
    for i, time in zip(close, best_in_turns([acts[i] for i in close], rounds), strict=True):
        times[i] = min(times[i], time)
    return times


def race(shape: Shape, peers: list[str]) -> list[str]:
    """The cells of its line in the table."""
    X, y = shape.load()
    queries = X[:: -(-X.shape[0] // QUERIES)].copy()
    kinds = [getattr(importlib.import_module(home), shape.estimator, 0) for home in (OURS, *peers)]
    models = [kind(**dict(shape.arguments)) for kind in kinds if kind]
    fits = best_times([partial(model.fit, X, y) for model in models])
    if not models[0].certificate_.converged:
        raise SystemExit(f"The fit of {shape.name} is not certified, so its time does not count.")
    answers: list[Any] = [None] * len(models)

    def predict(number: int) -> None:
        answers[number] = models[number].predict(queries)

    predictions = best_times([partial(predict, number) for number in range(len(models))])
    arguments = ", ".join(f"{name}={value!r}" for name, value in shape.arguments)
    cells = [shape.name, f"`{shape.estimator}({arguments})`"]
    for ours, *theirs in (fits, predictions):
        cells += [f"{1e3 * time:,.{2 * (time < 0.1)}f}" for time in (ours, *theirs)]
        cells += [""] * (len(peers) - len(theirs)) + [f"{min(theirs) / ours:.2f}x"]
    agreeing = min(np.mean(abs(answers[0] - theirs) < 0.01) for theirs in answers[1:])
    return [*cells, f"{agreeing:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--fashion", type=Path, default=FASHION)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    peers = [peer for peer in (SKLEARN, INTELEX) if importlib.util.find_spec(peer.split(".")[0])]
    columns = [*(peer.split(".")[0] for peer in peers), "Speed-up"]
    headings = ["Data", "Estimator", "Fit, ms", *columns, "Predict, ms", *columns, "Agreeing"]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for shape in shapes(Folders(options.data, options.fashion)):
        if any(word in shape.name for word in options.words):
            print("|", " | ".join(race(shape, peers)), "|", flush=True)


if __name__ == "__main__":
    main()
