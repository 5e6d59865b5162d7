import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from widemargin import project
from widemargin.discriminant import MinimumDistanceClassifier, Perceptron

X, y = load_iris(return_X_y=True)


def test_distances_and_feet_by_hand():
    model = MinimumDistanceClassifier().fit([[-3, -4], [3, 4]], [0, 1])
    distance, foot = project(model, [[3, 4], [4, -3], [-5, 0]])
    np.testing.assert_allclose(distance, [5, 0, -3], atol=1e-12)
    np.testing.assert_allclose(foot, [[0, 0], [4, -3], [-3.2, 2.4]], atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "container", [np.array, sp.csr_matrix, lambda X: pd.DataFrame(X, columns=list("abcd"))]
)
@pytest.mark.parametrize(
    "model", [Perceptron(), svm.SVC(kernel="linear"), linear_model.RidgeClassifier()]
)
def test_feet_lie_on_the_hyperplane(model, container):
    model.fit(container(X), y == 0)
    distance, foot = project(model, container(X))
    np.testing.assert_allclose(model.decision_function(container(foot)), 0, atol=1e-10)
    np.testing.assert_allclose(np.linalg.norm(X - foot, axis=1), np.abs(distance))
    np.testing.assert_array_equal(distance > 0, y == 0)


@pytest.mark.parametrize(
    ("model", "error", "cause"),
    [
        (Perceptron(), NotFittedError, "not fitted"),
        (svm.SVC().fit(X, y == 0), TypeError, "linear classifier"),
        (linear_model.Ridge().fit(X, y), TypeError, "linear classifier"),
        (MinimumDistanceClassifier().fit(X, y), ValueError, "3 hyperplanes"),
        (MinimumDistanceClassifier().fit(X[[0, 0]], [0, 1]), ValueError, "weights are zero"),
    ],
)
def test_model_without_one_hyperplane_is_refused(model, error, cause):
    with pytest.raises(error, match=cause):
        project(model, X)


def test_sparse_rows_with_huge_feet_are_refused():
    rows = sp.eye_array(20_000, format="csr")
    model = MinimumDistanceClassifier().fit(rows, np.arange(20_000) % 2)
    with pytest.raises(ValueError, match="limit"):
        project(model, rows)
