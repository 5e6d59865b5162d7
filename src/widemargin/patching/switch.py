"""Turning the patch on and off, here and in the Python processes that this one starts.

It imports nothing heavy until a class is asked for. A script may still mean to set variables
before NumPy loads, and most child processes never fit an SVM.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
NOTICE = f"widemargin: patched {', '.join(NAMES)} in sklearn.svm."

_TARGET = "sklearn.svm"
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
_VARIABLE = "WIDEMARGIN_PATCH"  # `startup/sitecustomize.py` reads it
_originals: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Put widemargin's SVMs in `sklearn.svm`, for all code that takes them from there afterwards.

    It replaces `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC` and `LinearSVR`, and says
    so in one line on standard error. Call it first: a name that was imported before keeps
    scikit-learn's class. A second call does nothing.

    Python processes that start from now on are patched too, such as joblib's workers. For that it
    sets the environment variables `PYTHONPATH` and `WIDEMARGIN_PATCH`.

    The patched classes follow scikit-learn where code may count on it. For instance, they predict
    by votes even with `probability=True`, and drop rows of negative weight. Their pickles need
    widemargin to open.

    See Also
    --------
    unpatch_sklearn : Undoes it.

    Examples
    --------
    >>> import widemargin
    >>> widemargin.patch_sklearn()
    >>> from sklearn.svm import SVC
    >>> SVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]).certificate_.converged
    True
    >>> widemargin.unpatch_sklearn()
    """
    if _HOOK not in sys.meta_path:
        patch_this_process()
        os.environ.update(patching_variables(os.environ))
        _retire_workers()
        print(NOTICE, file=sys.stderr)


def unpatch_sklearn() -> None:
    """Put scikit-learn's own classes back in `sklearn.svm`, after `patch_sklearn`.

    Models that exist keep working, and a name that was imported under the patch keeps widemargin's
    class. Processes that start from now on are not patched. Without a patch, it does nothing.

    Examples
    --------
    >>> import widemargin
    >>> from sklearn import svm
    >>> widemargin.patch_sklearn()
    >>> issubclass(svm.SVC, widemargin.SVC)
    True
    >>> widemargin.unpatch_sklearn()
    >>> issubclass(svm.SVC, widemargin.SVC)
    False
    """
    if _HOOK not in sys.meta_path:
        return
    sys.meta_path.remove(_HOOK)
    if _originals:
        module = vars(sys.modules[_TARGET])
        module.update(_originals)
        del module["__getattr__"], module["__dir__"]
        _originals.clear()
    os.environ.pop(_VARIABLE, None)
    folders = os.environ.pop("PYTHONPATH", _STARTUP).split(os.pathsep)
    if others := [folder for folder in folders if folder != _STARTUP]:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    _retire_workers()


def patching_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to an environment, so that this Python starts there with the patch."""
    folders = filter(None, [_STARTUP, environment.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(folders), _VARIABLE: sys.prefix}


def patch_this_process() -> None:
    sys.meta_path.insert(0, _HOOK)
    if _TARGET in sys.modules:
        _replace_classes(sys.modules[_TARGET])


def _replace_classes(module: ModuleType) -> None:
    def find(name: str) -> Any:
        if name not in NAMES:
            raise AttributeError(f"module {_TARGET!r} has no attribute {name!r}")
        return getattr(import_module("widemargin.patching.classes"), name)

    _originals.update({name: vars(module).pop(name) for name in NAMES})
    vars(module).update(__getattr__=find, __dir__=lambda: [*{*vars(module), *NAMES}])


def _retire_workers() -> None:
    """joblib keeps its workers, and so their classes, until it sees other settings than theirs."""
    if pools := sys.modules.get("joblib.executor"):
        vars(pools)["_executor_args"] = ()


class _Hook:
    """Finds `sklearn.svm` as Python would, and replaces its classes once it has loaded."""

    _is_searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _TARGET or self._is_searching:
            return None
        self._is_searching = True  # Python holds the module's lock, so no other thread is here
        try:
            spec: Any = find_spec(name)
        finally:
            self._is_searching = False
        load = spec.loader.exec_module

        def load_and_replace(module: ModuleType) -> None:
            load(module)
            _replace_classes(module)

        spec.loader.exec_module = load_and_replace
        return spec


_HOOK = _Hook()
