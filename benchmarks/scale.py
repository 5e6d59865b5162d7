"""Large fits: all of Fashion-MNIST, and how time grows with the rows of covtype.

python benchmarks/scale.py DATA_FOLDER [FASHION_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from race import CACHE_MB, OURS, best_time, in_fresh_process
from sklearn.preprocessing import StandardScaler
from workloads import FASHION, WORKLOADS, Folders, covtype, fashion

from widemargin import SVC


def grow_covtype(folders: Folders) -> None:
    X, y = covtype(folders, 300_000)
    for rows in (30_000, 100_000, 300_000):
        result = in_fresh_process(OURS, WORKLOADS["covtype-30k"], X[:rows], y[:rows])
        allowed = CACHE_MB + 3 * X[:rows].nbytes / 2**20 + 400
        print(
            f"covtype, {rows:,} rows: {result.fit:.1f} s, {len(result.model.support_):,} support "
            f"vectors, {result.model.certificate_.status}, {result.peak_mb:.0f} of {allowed:.0f} MB"
        )


def reproduce_fashion(folders: Folders) -> None:
    (X, y), (X_test, y_test) = fashion(folders, 60_000), fashion(folders, 10_000, "t10k")
    scaler = StandardScaler().fit(X)
    model = SVC(C=10, gamma=1 / 784, cache_size=CACHE_MB)
    seconds, _ = best_time(lambda: model.fit(scaler.transform(X), y))
    accuracy = np.mean(model.predict(scaler.transform(X_test)) == y_test)
    print(f"Fashion-MNIST: {seconds:.1f} s, {model.certificate_.status}, accuracy {accuracy:.4f}")


if __name__ == "__main__":
    folders = Folders(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else FASHION)
    grow_covtype(folders)
    reproduce_fashion(folders)
