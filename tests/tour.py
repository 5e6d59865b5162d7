"""Every estimator, kind of input and route, once. It prints the signatures that were called.

`python tests/freeze.py signatures` records them. On an installed wheel, it must compile nothing.
"""

import contextlib
import importlib.util
import io
import pickle
import tempfile
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from closed_list import record_signatures
from reference import blobs
from routes import ROUTES, watch
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter
from specimens import ALL_SPECIMENS, SPECIMENS, answers, sample

import widemargin as wm
from widemargin import kernels
from widemargin.cli.commands import main
from widemargin.native.vector import HAS_PAIR_PRODUCTS
from widemargin.solvers.linear import losses


def frozen(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def with_indices(X, dtype):
    X = sp.csr_array(X)
    X.data = frozen(X.data)
    X.indices, X.indptr = frozen(X.indices.astype(dtype)), frozen(X.indptr.astype(dtype))
    return X


KINDS_OF_ROWS = (
    frozen,
    np.asfortranarray,
    lambda X: X.astype(np.float32),
    lambda X: np.round(9 * X).astype(np.int16),
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    np.ndarray.tolist,
    sp.coo_matrix,
    lambda X: sp.csc_array(X.astype(np.float32)),
    lambda X: with_indices(X, np.int32),
    lambda X: with_indices(X, np.int64),
)


def estimators():
    for name, specimen in ALL_SPECIMENS.items():
        for seed in (0, 3) if name.endswith("function") else range(4):
            X, y = sample(name, seed)
            model = clone(specimen).fit(X, y)
            answers(pickle.loads(pickle.dumps(model)), X)
            if name in SPECIMENS:
                wm.save(model, "model.wm")
                answers(wm.load("model.wm"), X)


def kinds_of_input():
    for name, specimen in SPECIMENS.items():
        if name.startswith("table") or name.endswith("precomputed"):
            continue
        X, y = sample(name, 0)
        weights = {"sample_weight": frozen(np.arange(len(y)) % 3 + 1)}
        weights = weights if has_fit_parameter(specimen, "sample_weight") else {}
        for kind in KINDS_OF_ROWS:
            model = clone(specimen).fit(kind(X), frozen(y), **weights)
            answers(model, kind(X))
    X, y = sample("svc", 0)
    for kind in KINDS_OF_ROWS[:6]:
        answers(wm.SVC(kernel="precomputed").fit(kind(X @ X.T), y), kind(X @ X.T))
        answers(wm.SVC(kernel=lambda A, B, kind=kind: kind(A @ B.T)).fit(X, y), X)


def kinds_of_argument():
    """Each number as NumPy's narrow types."""
    narrow = {float: np.float32, int: np.int32, bool: np.bool_}
    for name, specimen in SPECIMENS.items():
        given = specimen.get_params().items()
        numbers = {key: narrow[type(value)](value) for key, value in given if type(value) in narrow}
        clone(specimen).set_params(**numbers).fit(*sample(name, 0))


def kernel_routes():
    X, y = blobs(3000, 3, 2, seed=0)
    wide, classes = blobs(2500, 300, 3, seed=0)
    thin, _ = blobs(2500, 2000, 3, density=0.01, seed=0)
    for tol in (1e-3, 1e-8):
        wm.SVC(gamma=300, C=5, tol=tol).fit(*blobs(6000, 2))
        wm.SVC(gamma=5, C=10, tol=tol).fit(*blobs(6000, 3))
        wm.SVC(kernel="poly", coef0=1, C=100, tol=tol, max_iter=10**5).fit(X + 30, y)
        wm.SVC(kernel="linear", tol=tol).fit(X, y)
        for rows in (wide, sp.csr_array(thin)):
            wm.SVC(tol=tol, cache_size=4).fit(rows, classes).predict(rows)
            wm.SVC(tol=tol, probability=True).fit(rows, classes)
    near, sides = blobs(6000, 3)
    near[0] += 1e5  # neighbours in float64
    wm.SVC(gamma=5, C=10).fit(near, sides)
    words, topics = blobs(1500, 6000, 3, density=0.01, seed=0)
    for rows, labels in ((np.round(9 * wide), classes), (sp.csr_array(words), topics)):
        for tol in (1e-3, 1e-8):
            wm.SVC(tol=tol).fit(rows, labels).predict(rows)
    wm.SVC().fit(wide[:200], classes[:200]).predict(wide[:1])
    far = np.vstack([wide[:600], 1e5 + wide[600:1200]])  # too far apart for float32
    wm.SVC(gamma=0.003, probability=True).fit(far, classes[:1200])
    wm.SVC(kernel="precomputed", n_jobs=1).fit(X[:400] @ X[:400].T, y[:400])  # too many for one set
    wm.SVC().fit(thin[:200], classes[:200])  # an array that is nearly all zeros
    wm.SVC(gamma=3).fit(np.vstack([X[:1500], 1e5 + X[1500:]]), y)
    wm.SVC().fit(np.repeat(X[:50], 3, axis=0), np.repeat(y[:50], 3))
    for kernel in (kernels.ChiSquared(), kernels.Laplacian() + kernels.Sigmoid()):
        kernel(np.abs(X[:9]), sp.csr_array(np.abs(X[:9])))
    X, _ = blobs(18_000, 2)
    noisy = X[:, 0] > np.random.default_rng(0).logistic(size=len(X))
    wm.SVC(n_jobs=2).fit(X, noisy)  # in thinned sets; and with a helper, even on one core


def linear_routes():
    for shape, density in (((3000, 20), 1.0), ((400, 3000), 0.01), ((3000, 1500), 0.01)):
        X, y = blobs(*shape, 2, density=density, seed=0)
        for model in (wm.LinearClassifier(alpha=1e-3), wm.LinearRegressor(alpha=1e-3)):
            for loss in losses.names("classification" if is_classifier(model) else "regression"):
                for penalty, solver in (("l2", "auto"), ("l1", "auto"), ("l2", "sgd")):
                    model.set_params(loss=loss, penalty=penalty, solver=solver, max_iter=5)
                    model.fit(X, y)
        wm.Ridge().fit(sp.csr_array(X), y)
    for shape in ((300, 4), (40, 30), (300, 700)):  # each kind of Newton step
        X, y = blobs(*shape, 9, seed=0)
        wm.LinearSVC(multi_class="crammer_singer", C=100, max_iter=40).fit(X + 5, y[::-1])
    X, y = blobs(6000, 5000, 2, density=0.002, seed=0)  # too many of both for a factor
    wm.LinearClassifier("log_loss").fit(sp.csr_array(X), y)


def explanations():
    X, y = sample("svc", 0)
    for kind in KINDS_OF_ROWS:
        wm.explain(wm.SVC().fit(kind(X), y), kind(X[:2]), kind(X[2:5]))


def commands():
    X, y = blobs(60, 4, 3, seed=0)
    wm.io.write_libsvm(X, y, "rows")
    for command in (
        "svm-scale rows",
        *(f"svm-train -s {kind} -b 1 rows model" for kind in (4, 3, 2, 1, 0)),
        "svm-train -v 3 rows",
        "svm-predict -b 1 rows model out",
        "svm-grid -log2c 0,1,1 -log2g null rows",
        *(f"liblinear-train -s {kind} -B 1 rows model" for kind in (13, 11, 5, 4, 3, 0)),
        "liblinear-train -C -s 0 rows",
        "liblinear-predict -b 1 rows model out",
        "train rows --cv 2 -o model.wm",
        "predict model.wm rows -o out",
    ):
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            main.main(command.split(), "widemargin", standalone_mode=False)


def cluster():
    import dask.array
    from distributed import Client

    X, y = blobs(300, 5, 2, density=0.5, seed=0)
    with Client(processes=False, n_workers=2, protocol="inproc", dashboard_address=None):
        dense, labels = dask.array.from_array(X, (100, 5)), dask.array.from_array(y, 100)
        for rows in (dense, dense.map_blocks(sp.csr_array)):
            for model in (wm.SVC(), wm.SVR(kernel="linear"), wm.LinearSVC(), wm.Lasso(0.01)):
                model.fit(rows, labels).predict(rows).compute()


if __name__ == "__main__":
    patches = pytest.MonkeyPatch()
    signatures, taken = record_signatures(patches), watch(patches)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for stage in (estimators, kinds_of_input, kinds_of_argument, kernel_routes, linear_routes):
            stage()
        explanations()
        commands()
        if importlib.util.find_spec("distributed"):
            cluster()
    missed = set(ROUTES) - taken - (set() if HAS_PAIR_PRODUCTS else {"lattice"})
    assert not missed, f"The tour misses the routes {missed}."
    print(*sorted(signatures), sep="\n")
