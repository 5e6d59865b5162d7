"""Large fits: all of Fashion-MNIST, and how time grows with the rows of covtype.

python benchmarks/scale.py DATA_FOLDER [--fashion FOLDER] [--release FOLDER]
"""

import argparse
import importlib  # a fresh process imports this file before it chooses between two widemargins
from pathlib import Path

import numpy as np
from race import CACHE_MB, OURS, best_time, in_fresh_process
from sklearn.preprocessing import StandardScaler
from workloads import FASHION, WORKLOADS, Folders, covtype, fashion


def grow_covtype(folders: Folders, release: Path | None) -> None:
    X, y = covtype(folders, 581_012)
    for rows in (100_000, 300_000, len(y)):
        result = in_fresh_process(OURS, WORKLOADS["covtype-30k"], X[:rows], y[:rows])
        allowed = CACHE_MB + 3 * X[:rows].nbytes / 2**20 + 400
        print(
            f"covtype, {rows:,} rows: {result.fit:.1f} s, {len(result.model.support_):,} support "
            f"vectors, {result.model.certificate_.status}, {result.peak_mb:.0f} of {allowed:.0f} MB"
        )
        if release and rows == 300_000:
            released = in_fresh_process(OURS, WORKLOADS["covtype-30k"], X[:rows], y[:rows], release)
            print(f"  the release: {released.fit:.1f} s, or {released.fit / result.fit:.2f} times")


def reproduce_fashion(folders: Folders) -> None:
    (X, y), (X_test, y_test) = fashion(folders, 60_000), fashion(folders, 10_000, "t10k")
    scaler = StandardScaler().fit(X)
    model = importlib.import_module(OURS).SVC(C=10, gamma=1 / 784, cache_size=CACHE_MB)
    seconds, _ = best_time(lambda: model.fit(scaler.transform(X), y))
    accuracy = np.mean(model.predict(scaler.transform(X_test)) == y_test)
    print(f"Fashion-MNIST: {seconds:.1f} s, {model.certificate_.status}, accuracy {accuracy:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--fashion", type=Path, default=FASHION)
    parser.add_argument("--release", type=Path, help="the folder of another widemargin package")
    options = parser.parse_args()
    folders = Folders(options.data, options.fashion)
    grow_covtype(folders, options.release)
    reproduce_fashion(folders)
