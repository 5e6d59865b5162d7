"""What `probability=True` costs, and how its test log-loss compares with scikit-learn's.

python benchmarks/probability.py DATA_FOLDER
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import sklearn.svm
from race import best_in_turns
from sklearn.metrics import log_loss
from workloads import WORKLOADS, Folders, read_dense

from widemargin import SVC

TEST_SETS = {"ijcnn1": "ijcnn1.t", "letter": "letter.scale.t"}


def compare(name: str, folders: Folders) -> None:
    workload = WORKLOADS[name]
    (X, y), (X_test, y_test) = workload.load(folders), read_dense(folders, TEST_SETS[name])
    arguments = {"C": workload.C, "gamma": workload.gamma, "cache_size": 2000, "random_state": 0}
    ours = SVC(probability=True, **arguments).fit(X, y)  # compiles, if need be
    fits = [partial(model.fit, X, y) for model in (SVC(**arguments), ours)]
    plain, calibrated = best_in_turns(fits, rounds=7)
    theirs = sklearn.svm.SVC(probability=True, **arguments).fit(X, y)
    losses = [log_loss(y_test, model.predict_proba(X_test)) for model in (ours, theirs)]
    print(
        f"{name}: {calibrated:.2f} s against {plain:.2f} s plain ({calibrated / plain:.2f}x); "
        f"log-loss {losses[0]:.4f} against scikit-learn's {losses[1]:.4f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    for name in TEST_SETS:
        compare(name, Folders(Path(sys.argv[1]), Path()))
