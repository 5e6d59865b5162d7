"""Fast, exact support vector machines with a certificate of optimality."""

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
