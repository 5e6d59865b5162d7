"""Race the linear models against scikit-learn's:  python benchmarks/linear.py DATA [PART ...]

Objectives are recomputed here from `coef_` and `intercept_`. Our tolerance is tightened, if need
be, until our objective is no worse than the peer's, to 1e-9; the time shown is at that tolerance.
"""

from __future__ import annotations

import argparse
import functools
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from sklearn import datasets, linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize, scale

import widemargin

Load = Callable[[str], workloads.Data]
OPTIMA = {
    "a9a": {1: 11433.387, 100: 1142271.1},
    "ijcnn1": {1: 8590.160, 100: 853925.99},
    "svmguide1": {1: 376.3765, 100: 37612.363},
}


def read(folders: workloads.Folders, name: str) -> workloads.Data:
    if name == "covtype":
        return workloads.covtype(folders, 581_012)
    if name == "news20":
        X, y = workloads.read_sparse(folders, name)
        return normalize(X), y
    if name == "cadata":
        return workloads.cadata(folders)
    return (workloads.read_sparse if name == "a9a" else workloads.read_dense)(folders, name)


def timed(model: Any, X: Any, y: np.ndarray, seconds: float = 0.5) -> float:
    """The best of up to 20 fits that begin within `seconds`."""
    times: list[float] = []
    while sum(times) < seconds and len(times) < 20:
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def race(
    name: str,
    ours: Any,
    peer: Any,
    X: Any,
    y: Any,
    objective: Callable[..., float],
    step: float = 10,
) -> float:
    theirs, goal = timed(peer, X, y), objective(peer, X, y)
    while objective(ours.fit(X, y), X, y) > goal * (1 + 1e-9) and ours.tol > 1e-11:
        ours.tol /= step
    time_taken, excess = timed(ours, X, y), objective(ours, X, y) / goal - 1
    print(
        f"  {name:22} {time_taken:7.4f} s against {theirs:7.4f} s: {theirs / time_taken:5.1f}x; "
        f"tol {ours.tol:.1g}, objective {excess:+.1e} of theirs"
    )
    return theirs / time_taken


def hinge_objective(model: Any, X: Any, y: np.ndarray) -> float:
    w = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    margins = np.where(y > 0, 1, -1) * (X @ w[0] + model.intercept_[0])
    return (w**2).sum() / 2 + model.C * np.maximum(0, 1 - margins).sum()


def squared_hinge_objective(model: Any, X: Any, y: np.ndarray) -> float:
    signs = np.where(y[:, None] == model.classes_[-len(model.coef_) :], 1, -1)
    slack = np.maximum(0, 1 - signs * (X @ model.coef_.T + model.intercept_))
    return ((model.coef_**2).sum() + (model.intercept_**2).sum()) / 2 + model.C * (slack**2).sum()


def joint_objective(model: Any, X: Any, y: np.ndarray) -> float:
    scores, is_own = model.decision_function(X), y[:, None] == model.classes_
    slack = (scores - scores[is_own][:, None] + ~is_own).max(axis=1)
    return ((model.coef_**2).sum() + (model.intercept_**2).sum()) / 2 + model.C * slack.sum()


def lasso_objective(model: Any, X: Any, y: np.ndarray) -> float:
    return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * np.abs(model.coef_).sum()


def ridge_objective(model: Any, X: Any, y: np.ndarray) -> float:
    return np.sum((y - model.predict(X)) ** 2) + model.alpha * np.sum(model.coef_**2)


def optima(load: Load) -> None:
    """SVC(kernel="linear") against the time that LinearSVC(loss="hinge", C=100) takes"""
    for name, known in OPTIMA.items():
        X, y = load(name)
        peer = svm.LinearSVC(loss="hinge", C=100, random_state=0)
        theirs = timed(peer, X, y)
        print(f"  {name}: {theirs:.3f} s, {hinge_objective(peer, X, y) / known[100] - 1:.0%} above")
        for C, optimum in known.items():
            ours = widemargin.SVC(kernel="linear", C=C).fit(X, y)
            error = hinge_objective(ours, X, y) / optimum - 1
            print(f"    C={C:<3} {timed(ours, X, y):.3f} s, {error:+.1e} of the optimum")


def growth(load: Load) -> None:
    """The hinge loss on covtype at C=1: time, and memory beyond the input"""
    X, y = load("covtype")
    for rows in (len(y) // 10, len(y) // 3, len(y)):
        model = widemargin.LinearClassifier(alpha=1 / rows).fit(X[:rows], y[:rows])
        seconds = timed(model, X[:rows], y[:rows])
        tracemalloc.start()
        model.fit(X[:rows], y[:rows])
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        gap = model.certificate_.gap
        print(
            f"  {rows:7} rows {seconds:.2f} s, {peak:.0f} MB, {model.n_iter_} steps, gap {gap:.0e}"
        )


def svc(load: Load) -> None:
    """LinearSVC with its defaults"""
    ratios = [
        race(name, widemargin.LinearSVC(), svm.LinearSVC(), *load(name), squared_hinge_objective)
        for name in ("a9a", "ijcnn1", "covtype", "news20")
    ]
    print(f"  geometric mean {np.exp(np.mean(np.log(ratios))):.1f}x")


def joint(load: Load) -> None:
    """Crammer and Singer's SVM, against LIBLINEAR at its own default tolerance and a tighter one"""
    for name in ("news20", "usps"):
        for tol in (0.1, 1e-3):
            ours = widemargin.LinearSVC(multi_class="crammer_singer", tol=1e-2)
            peer = svm.LinearSVC(multi_class="crammer_singer", tol=tol, random_state=0)
            race(f"{name} {tol}", ours, peer, *load(name), joint_objective, step=2)


def lasso(load: Load) -> None:
    """Lasso, at shares of the least alpha that gives w = 0"""
    for name in ("a9a", "ijcnn1", "cadata", "usps", "colon-cancer", "news20"):
        X, y = load(name)
        y = scale(y)
        for share in (0.1, 0.01):
            alpha = share * np.abs(X.T @ y).max() / len(y)
            models = widemargin.Lasso(alpha), linear_model.Lasso(alpha)
            race(f"{name} {share}", *models, X, y, lasso_objective)


def ridge(load: Load) -> None:
    """Ridge with its defaults"""
    for name in ("a9a", "ijcnn1", "usps", "colon-cancer", "news20"):
        race(name, widemargin.Ridge(), linear_model.Ridge(), *load(name), ridge_objective)


def sgd(load: Load) -> None:
    """SGD on the hinge loss at alpha=1e-4: an epoch, and where the defaults end"""
    for name in ("a9a", "ijcnn1", "covtype", "news20"):
        X, y = load(name)
        y = y > np.mean(np.unique(y))
        ours = widemargin.LinearClassifier(solver="sgd", random_state=0)
        reached = ours.fit(X, y).certificate_.primal
        excess = reached / widemargin.LinearClassifier(tol=1e-6).fit(X, y).certificate_.primal - 1
        mine, theirs = (
            timed(clone(model).set_params(tol=None, max_iter=5), X, y) / 5
            for model in (ours, linear_model.SGDClassifier())
        )
        print(
            f"  {name:8} {mine:.4f} s against {theirs:.4f} s: {theirs / mine:.1f}x; "
            f"{excess:.2%} above the optimum after {ours.n_iter_} epochs"
        )


def small(load: Load) -> None:
    """Data that scikit-learn bundles, standardised"""
    for loader in (datasets.load_iris, datasets.load_breast_cancer, datasets.load_digits):
        X, y = loader(return_X_y=True)
        models = widemargin.LinearSVC(), svm.LinearSVC()
        race(f"LinearSVC {loader.__name__[5:11]}", *models, scale(X), y, squared_hinge_objective)
    X, y = datasets.load_diabetes(return_X_y=True)
    race("Lasso diabetes", widemargin.Lasso(), linear_model.Lasso(), scale(X), y, lasso_objective)
    race("Ridge diabetes", widemargin.Ridge(), linear_model.Ridge(), scale(X), y, ridge_objective)


def main() -> None:
    parts = {part.__name__: part for part in (optima, growth, svc, joint, lasso, ridge, sgd, small)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    load = functools.cache(functools.partial(read, workloads.Folders(arguments.data, Path())))
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in arguments.parts or parts:
        print(parts[name].__doc__)
        parts[name](load)


if __name__ == "__main__":
    main()
