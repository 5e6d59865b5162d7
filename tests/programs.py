"""For tests that run LIBSVM's and LIBLINEAR's programs beside ours."""

import re
import shlex
import subprocess

import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from widemargin import io

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]\d+)?")


def output_of(line):
    return subprocess.run(shlex.split(line), check=True, capture_output=True).stdout.decode()


def numbers(text):
    return np.array(NUMBER.findall(text), float)


def assert_same_text(ours, theirs, **tolerance):
    assert NUMBER.sub("#", ours) == NUMBER.sub("#", theirs)
    np.testing.assert_allclose(numbers(ours), numbers(theirs), **tolerance)


def write_wine_files():
    """Training and test files for each task, with the classes in no sorted order."""
    X, codes = load_wine(return_X_y=True)
    order = np.random.default_rng(1).permutation(len(X))
    X, codes = np.round(scale(X)[order] / 2, 4), codes[order]
    X[np.abs(X) < 0.1] = 0
    codes[::7] = 3
    targets = {"two": np.where(codes == 1, 1, -1), "four": np.array([5, -3, 9, 2])[codes]}
    for name, y in (targets | {"amount": X[:, 0] + X[:, 5] ** 2}).items():
        io.write_libsvm(X[:120], y[:120], name)
        io.write_libsvm(np.c_[X, X[:, 0]][120:], y[120:], f"{name}.t")  # with a further feature
        serials = np.r_[120:0:-1, np.ones(58)]  # not the order of the rows
        gram = np.c_[serials, np.round(X @ X[119::-1].T, 8) + 2]
        io.write_libsvm(gram[:120], y[:120], f"{name}.k", index_base=0)
        io.write_libsvm(gram[120:], y[120:], f"{name}.k.t", index_base=0)
