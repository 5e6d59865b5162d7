"""Time a perceptron epoch on covtype against scikit-learn's: perceptron.py DATA_FOLDER

Both run the textbook rule in row order, on all 581,012 rows, class 2 against the rest. A time is
that of a whole fit, input checks included, divided by its epochs; the best of three is shown.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from workloads import Folders, covtype

from widemargin.discriminant import Perceptron


def seconds(model, X, y):
    started = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds covtype.csv.xz")
    data = parser.parse_args().data
    X, y = covtype(Folders(data, fashion=data), rows=581_012)
    warnings.simplefilter("ignore", ConvergenceWarning)
    Perceptron(max_iter=1).fit(X[:100], y[:100])  # compiles

    print("rows    epochs  ours, ms  scikit-learn, ms  ratio  largest weight difference")
    for name, rows in {"dense": X, "sparse": sp.csr_matrix(X)}.items():
        for epochs in (1, 10):
            ours = Perceptron(max_iter=epochs)
            theirs = linear_model.Perceptron(max_iter=epochs, tol=None, shuffle=False)
            times = [[seconds(model, rows, y) for model in (ours, theirs)] for _ in range(3)]
            our_ms, their_ms = np.min(times, axis=0) * 1000 / epochs
            # On sparse rows scikit-learn damps the intercept's step, so its weights differ.
            apart = f"{np.abs(ours.coef_ - theirs.coef_).max():.1e}" if name == "dense" else "-"
            print(
                f"{name:6}  {epochs:6}  {our_ms:8.1f}  {their_ms:16.1f}  "
                f"{their_ms / our_ms:5.2f}  {apart}"
            )


if __name__ == "__main__":
    main()
