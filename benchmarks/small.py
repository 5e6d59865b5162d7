"""Where overhead counts: small fits, one prediction, and a new process, against scikit-learn.

python benchmarks/small.py
"""

import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import sklearn.svm
from race import best_in_turns
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, make_moons
from sklearn.preprocessing import scale

import widemargin

NEW_PROCESS = (
    "from {} import SVC; from sklearn.datasets import load_iris; "
    "SVC().fit(*load_iris(return_X_y=True))"
)


def compare(
    name: str, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int = 40
) -> None:
    mine, peer = best_in_turns([ours, theirs], rounds)
    print(f"{name:38} {1e3 * mine:9.3f} ms {1e3 * peer:9.3f} ms {mine / peer:6.2f}")


def race(name: str, estimator: str, X: Any, y: Any, **arguments: Any) -> None:
    ours, theirs = (getattr(home, estimator)(**arguments) for home in (widemargin, sklearn.svm))
    X = scale(X)
    compare(f"fit {name}", lambda: ours.fit(X, y), lambda: theirs.fit(X, y))
    compare("  predict one row", lambda: ours.predict(X[:1]), lambda: theirs.predict(X[:1]))


def python(*arguments: str) -> Callable[[], Any]:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"{'':38} {'widemargin':>12} {'scikit-learn':>12} {'ratio':>6}")
    digits, labels = load_digits(return_X_y=True)
    rows, target = load_diabetes(return_X_y=True)
    race("moons, 100 rows", "SVC", *make_moons(100, noise=0.3, random_state=0))
    race("moons, 1,000 rows", "SVC", *make_moons(1000, noise=0.3, random_state=0))
    race("iris, 150 rows", "SVC", *load_iris(return_X_y=True))
    race("breast cancer, 569 rows", "SVC", *load_breast_cancer(return_X_y=True))
    race("breast cancer, linear", "SVC", *load_breast_cancer(return_X_y=True), kernel="linear")
    race("digits, 100 rows", "SVC", digits[:100], labels[:100])
    race("digits, 1,000 rows, poly", "SVC", digits[:1000], labels[:1000], kernel="poly")
    race("diabetes, 100 rows", "SVR", rows[:100], scale(target[:100]))
    race("diabetes, 442 rows", "SVR", rows, scale(target))
    ours, theirs = (
        python("-c", NEW_PROCESS.format(home)) for home in ("widemargin", "sklearn.svm")
    )
    compare("new process that fits iris", ours, theirs, rounds=5)
    seconds = min(timeit.repeat(python("-m", "widemargin", "--help"), number=1, repeat=5))
    print(f"{'widemargin --help':38} {1e3 * seconds:9.3f} ms")


if __name__ == "__main__":
    main()
