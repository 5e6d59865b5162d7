"""Fast, exact support vector machines with a certificate of optimality.

The estimators follow scikit-learn's interface, so they work in its pipelines and searches. Start
with `SVC` for classes or `SVR` for numbers, on scaled features. For a raw table with categories,
text or missing values, start with `TableModel`. After a fit, `certificate_` says whether the solver
reached the optimum.

- Kernel models: `SVC`, `NuSVC`, `SVR`, `NuSVR` and `OneClassSVM`.
- Linear models: `LinearSVC`, `LinearSVR`, `LinearClassifier`, `LinearRegressor`, `Ridge`, `Lasso`.
- Tuning: `SVCCV` and `SVRCV` choose parameters, `SVMRFE` features, and `Thresholded` a threshold.
- Scoring: `nested_cv` cross-validates a whole procedure, and `scorecard` scores a fitted model.
- Inspecting: `explain`, `margins`, `project` and `separability`.
- Deploying: `save`, `load` and `compress`.
- Existing code: `patch_sklearn` puts these SVMs in `sklearn.svm`.

The submodules are `kernels` (kernel objects), `io` (other programs' formats), `plot` (pictures),
`discriminant` (the perceptron and other textbook classifiers) and `descent` (gradient descent and
Newton's method). For the command line, run `widemargin --help`.

Examples
--------
>>> from sklearn.datasets import load_iris
>>> from widemargin import SVC
>>> X, y = load_iris(return_X_y=True)
>>> model = SVC().fit(X, y)
>>> model.predict(X[[0, 60, 120]])
array([0, 1, 2])
>>> model.certificate_.converged
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.compression.compress import compress as compress
    from widemargin.errors import NotSeparableError as NotSeparableError
    from widemargin.inspection.margins import margins as margins
    from widemargin.inspection.projection import project as project
    from widemargin.inspection.separability import separability as separability
    from widemargin.inspection.shapley import explain as explain
    from widemargin.io.model_file import load as load
    from widemargin.io.model_file import save as save
    from widemargin.linear import Lasso as Lasso
    from widemargin.linear import LinearClassifier as LinearClassifier
    from widemargin.linear import LinearRegressor as LinearRegressor
    from widemargin.linear import LinearSVC as LinearSVC
    from widemargin.linear import LinearSVR as LinearSVR
    from widemargin.linear import Ridge as Ridge
    from widemargin.patching.switch import patch_sklearn as patch_sklearn
    from widemargin.patching.switch import unpatch_sklearn as unpatch_sklearn
    from widemargin.scoring.scorecard import scorecard as scorecard
    from widemargin.selection import SVCCV as SVCCV
    from widemargin.selection import SVMRFE as SVMRFE
    from widemargin.selection import SVRCV as SVRCV
    from widemargin.selection import Thresholded as Thresholded
    from widemargin.selection import nested_cv as nested_cv
    from widemargin.svm.classifiers import SVC as SVC
    from widemargin.svm.classifiers import NuSVC as NuSVC
    from widemargin.svm.one_class import OneClassSVM as OneClassSVM
    from widemargin.svm.regressors import SVR as SVR
    from widemargin.svm.regressors import NuSVR as NuSVR
    from widemargin.table import TableModel as TableModel

__version__ = "0.2.0"

# Names load on first use, so that the command line starts without Numba or scikit-learn.
_HOMES = {
    "NotSeparableError": "errors",
    "SVC": "svm.classifiers",
    "NuSVC": "svm.classifiers",
    "SVR": "svm.regressors",
    "NuSVR": "svm.regressors",
    "OneClassSVM": "svm.one_class",
    "LinearClassifier": "linear",
    "LinearRegressor": "linear",
    "LinearSVC": "linear",
    "LinearSVR": "linear",
    "Ridge": "linear",
    "Lasso": "linear",
    "SVCCV": "selection",
    "SVRCV": "selection",
    "SVMRFE": "selection",
    "Thresholded": "selection",
    "nested_cv": "selection",
    "scorecard": "scoring.scorecard",
    "TableModel": "table",
    "compress": "compression.compress",
    "explain": "inspection.shapley",
    "margins": "inspection.margins",
    "project": "inspection.projection",
    "separability": "inspection.separability",
    "patch_sklearn": "patching.switch",
    "unpatch_sklearn": "patching.switch",
    "save": "io.model_file",
    "load": "io.model_file",
}
_SUBMODULES = ["descent", "discriminant", "io", "kernels", "plot"]

__all__ = sorted([*_HOMES, *_SUBMODULES])


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"widemargin.{name}")
    if name in _HOMES:
        return getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'widemargin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
