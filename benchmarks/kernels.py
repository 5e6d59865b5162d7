"""Fingerprints, a user's kernel, and refits:  python benchmarks/kernels.py DATA [PART ...]

Memory is the peak of what Python and NumPy allocate during a fit, beyond the input.
"""

import argparse
import copy
import time
import tracemalloc
from pathlib import Path

import numpy as np
import workloads
from race import best_in_turns
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

import widemargin
from widemargin import kernels


def measured(fit):
    """The model, the seconds and the megabytes. Tracing is slow, so it has a fit of its own."""
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    start = time.perf_counter()
    return fit(), time.perf_counter() - start, peak


def made_up_fingerprints(count, random):
    """About 50 of 2,048 bits: a scaffold's, and side chains', of which some are far commoner."""
    chances = 1 / (5 + np.arange(2048))
    scaffolds = random.random((400, 2048)) < 28 * chances / chances.sum()
    bits = scaffolds[random.integers(400, size=count)]
    bits |= random.random(bits.shape) < 26 * chances / chances.sum()
    activity = bits @ random.normal(size=2048) + 2 * random.normal(size=count)
    return bits.astype(np.uint8), activity > np.median(activity)


def fingerprints(folders):
    """Tanimoto on 20,000 rows, against one float64 matrix that is built in bands by float32 BLAS"""
    X, y = made_up_fingerprints(20_000, np.random.default_rng(0))

    def by_matrix():
        rows, gram = X.astype(np.float32), np.empty((len(X), len(X)))
        counts = rows.sum(axis=1)
        for band in np.array_split(np.arange(len(X)), 40):
            shared = rows[band] @ rows.T
            gram[band] = shared / (counts[band, None] + counts - shared)
        return svm.SVC(kernel="precomputed").fit(gram, y)

    fits = {"ours": lambda: widemargin.SVC(kernel=kernels.Tanimoto()).fit(X, y), "peer": by_matrix}
    for name, fit in fits.items():
        model, seconds, peak = measured(fit)
        print(f"  {name} {seconds:5.1f} s, {peak:5.0f} MB, {len(model.support_)} support vectors")


class Bell(kernels.Kernel):
    def __call__(self, X, Z):
        return rbf_kernel(X, Z, gamma=0.05)


def own(folders):
    """A subclass of Kernel on 30,000 rows, whose whole matrix would take 7.2 GB"""
    X, y = make_classification(30_000, n_informative=8, random_state=0)
    model, seconds, peak = measured(lambda: widemargin.SVC(kernel=Bell()).fit(X, y))
    print(f"  {seconds:.1f} s, {peak:.0f} MB, {model.certificate_.status}")


def refits(folders):
    """After 1% of new rows, which are shuffled in; with the workload's gamma, and with "scale" """
    for name in ("a9a", "ijcnn1", "cadata"):
        workload = workloads.WORKLOADS[name]
        X, y = workload.load(folders)
        old = np.random.default_rng(0).permutation(len(y))[: int(len(y) / 1.01)]
        for gamma in (workload.gamma, "scale"):
            model = getattr(widemargin, workload.estimator)(C=workload.C, gamma=gamma)
            last = clone(model).set_params(warm_start=True).fit(X[old], y[old])
            assert copy.copy(last).fit(X, y).certificate_.converged
            fits = [lambda m=each, X=X, y=y: copy.copy(m).fit(X, y) for each in (model, last)]
            cold, warm = best_in_turns(fits, 5)
            print(f"  {name:7} {gamma:>5} {cold:.2f} s cold, {warm:.2f} s warm: {cold / warm:.1f}x")


def main():
    parts = {part.__name__: part for part in (fingerprints, own, refits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(parts[name].__doc__)
        parts[name](workloads.Folders(arguments.data, Path()))


if __name__ == "__main__":
    main()
