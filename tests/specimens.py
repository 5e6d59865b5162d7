"""One or more of each public estimator, with arguments that exercise what it stores."""

from contextlib import suppress
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from reference import blobs
from sklearn import preprocessing
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import widemargin as wm
from widemargin import discriminant, kernels
from widemargin.patching import classes as patched
from widemargin.solvers.driver import Run

METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")
SPECIMENS = {
    "svc": wm.SVC(probability=True, class_weight="balanced", random_state=0),
    "svc-linear-ovr": wm.SVC(kernel="linear", multi_class="ovr"),
    "svc-kernel-algebra": wm.SVC(
        C=np.inf,
        kernel=2 * kernels.RBF(0.5) + kernels.Polynomial(degree=2) * kernels.Laplacian(0.1),
        multi_class="ovo_sum",
    ),
    "svc-normalized": wm.SVC(
        kernel=kernels.Normalized(kernels.Polynomial(2) + kernels.Matern()) * kernels.Tanimoto()
    ),
    "svc-precomputed": wm.SVC(kernel="precomputed"),
    "nu-svc": wm.NuSVC(nu=0.4, kernel="poly", coef0=1),
    "svr": wm.SVR(kernel="sigmoid", gamma=0.05),
    "nu-svr": wm.NuSVR(),
    "one-class-svm": wm.OneClassSVM(nu=0.2),
    "linear-svc": wm.LinearSVC(),
    "linear-svc-joint": wm.LinearSVC(multi_class="crammer_singer"),
    "linear-svr": wm.LinearSVR(fit_intercept=False),
    "linear-classifier": wm.LinearClassifier("log_loss", alpha=0.01, multi_class="ovo"),
    "linear-classifier-sgd": wm.LinearClassifier(solver="sgd", alpha=0.01, random_state=0),
    "linear-regressor": wm.LinearRegressor("huber", penalty="elasticnet"),
    "ridge": wm.Ridge(),
    "lasso": wm.Lasso(0.05),
    "minimum-distance": discriminant.MinimumDistanceClassifier(),
    "least-squares": discriminant.LeastSquaresClassifier(multi_class="ovo_sum"),
    "perceptron": discriminant.Perceptron(pocket=True, trace=True, max_iter=2),
    "widrow-hoff": discriminant.WidrowHoff(),
    "svc-cv": wm.SVCCV([0.3, 3], [0.1, 1], cv=2),
    "svr-cv": wm.SVRCV([0.3, 3], [0.1], epsilons=[0.1, 0.2], cv=2),
    "svm-rfe": wm.SVMRFE(cv=2),
    "thresholded": wm.Thresholded(wm.LinearSVC(), scoring="f1", cv=2),
    "table-classifier": wm.TableModel(wm.SVC(), kinds={"remark": "text"}),
    "table-regressor": wm.TableModel(wm.Ridge(), kinds={"remark": "text"}),
}
# What only a pickle keeps: a function, a patched class, and the point from which a fit goes on.
PICKLED_ONLY = {
    "svc-function": wm.SVC(kernel=np.inner),
    "svc-patched": patched.SVC(probability=True, random_state=0),
    "svc-interrupted": wm.SVC(warm_start=True),
    "linear-svc-resumable": wm.LinearSVC(warm_start=True, max_iter=1),
    "logistic-resumable": wm.LinearClassifier("log_loss", alpha=0.01, warm_start=True),
}
ALL_SPECIMENS = SPECIMENS | PICKLED_ONLY
# What is kept only as a model file. scikit-learn's pickles are tied to its version.
_SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"
FILE_ONLY = {"pipeline": make_pipeline(*(getattr(preprocessing, s)() for s in _SCALERS), wm.SVC())}
FILE_ONLY["spectrum"] = wm.SVC(kernel=kernels.Normalized(kernels.Spectrum(2)))
FILE_ONLY["table-sequence"] = wm.TableModel(wm.SVC(), kinds={"remark": "sequence"})
FILE_ONLY["perceptron-rows"] = discriminant.Perceptron(trace=True, max_iter=2, multi_class="ovo")
_ANY = ALL_SPECIMENS | FILE_ONLY
LABELS = [np.array(["é", "b", "c"]), np.array([7, -1]), np.array([1.0, 2, 5]), np.array([0, 1]) > 0]


def rows_of(seed):
    return blobs(36, 4, len(LABELS[seed % 4]), density=0.9, seed=seed)


def sample(name, seed):
    """Rows and targets. The seed also chooses the kind of label, and dense or sparse rows."""
    X, codes = rows_of(seed)
    codes = codes % 2 if name == "thresholded" else codes
    labels, numbers = LABELS[seed % 4][codes], X[:, 0] + np.sin(X[:, 1]) + codes
    y = labels if is_classifier(_ANY[name]) else numbers
    return in_form(name, X, sparse=seed % 4 in (1, 2)), y


def in_form(name, X, sparse):
    """What the specimen takes, made from an array."""
    if name.startswith("table"):
        return {
            "size": np.where(X[:, 0] == 0, np.nan, X[:, 0]),
            "colour": np.where(X[:, 1] > 0, "red", "grün"),
            "remark": np.where(X[:, 2] > 0, "rather good value", "not good at all"),
        }
    if name == "spectrum":
        return [
            "".join("ACGT"[int(value > 0) + 2 * (abs(value) > 1)] for value in row) for row in X
        ]
    if name.endswith("precomputed"):
        return X @ X.T
    return sp.csr_matrix(X) if sparse else X


def fitted(name, seed):
    model = clone(_ANY[name]).fit(*sample(name, seed))
    if name.endswith("interrupted"):
        with (
            patch.object(Run, "report", side_effect=KeyboardInterrupt),
            suppress(KeyboardInterrupt),
        ):
            model.set_params(C=2).fit(*sample(name, seed))
    return model


def answers(model, X):
    found = {method: getattr(model, method)(X) for method in METHODS if hasattr(model, method)}
    return {method: each.toarray() if sp.issparse(each) else each for method, each in found.items()}
