"""A model in service: ONNX from raw columns, single requests, and `compress`.

python benchmarks/serving.py DATA_FOLDER
"""

import sys
import timeit
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from sklearn import svm
from sklearn.datasets import load_iris
from workloads import FASHION, WORKLOADS, Folders, read_sparse

from widemargin import SVC, TableModel, Thresholded, compress, io


def in_turns(*calls, turns, number=1):
    """The median seconds of each call. They take turns, so that a slow spell falls on all."""
    times = [[timeit.timeit(call, number=number) for call in calls] for _ in range(turns + 1)]
    return np.median(times[1:], axis=0) / number


def tables(data):
    """Each as a training frame, its labels, and other rows, as pandas reads them."""
    penguins = pd.read_csv(data / "penguins.csv")
    yield "penguins", penguins.drop(columns="species")[::2], penguins["species"][::2], penguins
    bank = pd.read_csv(data / "bank-additional-full.csv.xz", sep=";").drop(columns="duration")
    bank = bank.sample(frac=1, random_state=0)
    yield "bank", bank.drop(columns="y")[:33_000], bank["y"][:33_000], bank[33_000:]
    adult, test = (pd.read_csv(data / f"adult.{part}.xz") for part in ("data", "test"))
    yield "adult", adult.drop(columns="income"), adult["income"], test


def spoiled(frame):
    """With 5% of all cells missing, and 5% of the categories unseen."""
    frame, generator = frame.copy(), np.random.default_rng(0)
    for name in frame:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].mask(generator.random(len(frame)) < 0.05, "unheard of")
        frame[name] = frame[name].mask(generator.random(len(frame)) < 0.05)
    return frame


def onnx_labels(model, frame):
    session = onnxruntime.InferenceSession(io.to_onnx(model).SerializeToString())
    kinds = {"tensor(double)": float, "tensor(string)": object}
    feed = {each.name: frame[each.name].to_numpy(kinds[each.type]) for each in session.get_inputs()}
    batches = (
        {name: cells[start : start + 500] for name, cells in feed.items()}
        for start in range(0, len(frame), 500)
    )
    return np.concatenate([session.run(["prediction"], batch)[0] for batch in batches])


def time_record(title, model, bare, record):
    row = model.transform(record)
    whole, own = in_turns(
        lambda: model.predict(record), lambda: bare.predict(row), turns=30, number=50
    )
    print(f"{title}: a record {1e3 * whole:.3f} ms, {1e3 * (whole - own):.3f} over the bare SVC")


def race_one_row(title, X, y, **arguments):
    ours, theirs, row = SVC(**arguments).fit(X, y), svm.SVC(**arguments).fit(X, y), X[:1]
    times = in_turns(lambda: ours.predict(row), lambda: theirs.predict(row), turns=30, number=50)
    print("{}: one row {:.3f} ms, scikit-learn {:.3f} ms".format(title, *1e3 * times))


def time_compress(folders, name):
    workload = WORKLOADS[name]
    (X, y), test = workload.load(folders), read_sparse(folders, f"{name}.t")[0]
    test.resize(test.shape[0], X.shape[1])
    test = test.toarray() if isinstance(X, np.ndarray) else test
    exact = SVC(C=workload.C, gamma=workload.gamma).fit(X, y)
    small = compress(exact, X)
    fit, shrink = in_turns(lambda: exact.fit(X, y), lambda: compress(exact, X), turns=5)
    slow, quick = in_turns(lambda: exact.predict(test), lambda: small.predict(test), turns=51)
    counts = len(exact.support_), len(small.support_)
    print(
        f"{name}: {counts[0]:,} vectors to {counts[1]:,}, {counts[0] / counts[1]:.1f}-fold, in "
        f"{shrink:.2f} s, {shrink / fit:.1f} fits; agreement_ {small.agreement_:.2%}, on the test "
        f"file {np.mean(exact.predict(test) == small.predict(test)):.2%}; predicts "
        f"{slow / quick:.1f}x as quickly"
    )


def main(data):
    warnings.simplefilter("ignore", UserWarning)  # of the unseen categories
    for name, X, y, new in tables(data):
        model, new = TableModel(SVC()).fit(X, y), spoiled(new)
        same = onnx_labels(model, new) == model.predict(new)
        print(f"{name}: onnxruntime gives the same label on {same.sum():,} of {len(same):,} rows")
        if name == "bank":
            record = X[:1].to_dict("records")[0]
            time_record(name, model, model.estimator_, record)
            cut = TableModel(Thresholded(SVC(), -0.5)).fit(X, y)
            time_record("bank with a threshold", cut, cut.estimator_.estimator_, record)
            race_one_row(name, model.transform(X), y)
    race_one_row("iris", *load_iris(return_X_y=True))
    folders = Folders(data, FASHION)
    race_one_row("a9a", *WORKLOADS["a9a"].load(folders), gamma=0.05)
    for name in ("a9a", "ijcnn1"):
        time_compress(folders, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
