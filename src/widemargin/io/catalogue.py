"""The classes that the command line can train and that a model file can hold.

They follow from the package's public names. A file names a class without its module, so
code may move without breaking saved models.
"""

from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

import widemargin


def public_estimators() -> dict[str, type]:
    names = [*widemargin.__all__, *widemargin.discriminant.__all__]
    return {name: found for name in names if (found := public_estimator(name))}


def public_estimator(name: str) -> Any:
    """The estimator class of this name in any letter case, or None. It imports only that one."""
    for module in map(import_module, ("widemargin", "widemargin.discriminant")):
        for public in module.__all__:
            if public[0].isupper() and public.lower() == name.lower():
                return _if_subclass(getattr(module, public), BaseEstimator)
    return None


def is_public_estimator(value: Any) -> bool:
    """Whether it is of one of those very classes, and not of a user's subclass or a namesake."""
    kind = type(value)
    if kind.__module__ == "widemargin.patching.classes":
        return True  # it differs only in how it fits, so its model is one of the public class
    return isinstance(value, BaseEstimator) and public_estimator(kind.__name__) is kind


def kernel_class(name: str) -> Any:
    """The public kernel class of this name, or None."""
    kernels = widemargin.kernels
    return _if_subclass(getattr(kernels, name), kernels.Kernel) if name in kernels.__all__ else None


def _if_subclass(value: Any, base: type) -> Any:
    return value if isinstance(value, type) and issubclass(value, base) else None
