"""The classes that the command line can train and that a model file can hold.

They follow from the package's public names. A file names a class without its module, so
code may move without breaking saved models.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from sklearn.base import BaseEstimator

import widemargin


def public_estimators() -> dict[str, type]:
    found = {name: getattr(module, name) for module, name in _public_class_names()}
    return {name: value for name, value in found.items() if _is_estimator(value)}


def public_estimator(name: str) -> Any:
    """The estimator class of this name in any letter case, or None. It imports only that one."""
    for module, public in _public_class_names():
        if public.lower() == name.lower() and _is_estimator(getattr(module, public)):
            return getattr(module, public)
    return None


def kernel_class(name: str) -> Any:
    """The public kernel class of this name, or None."""
    kernels = widemargin.kernels
    found = getattr(kernels, name) if name in kernels.__all__ else None
    return found if isinstance(found, type) and issubclass(found, kernels.Kernel) else None


def _public_class_names() -> Iterator[tuple[ModuleType, str]]:
    yield from ((widemargin, name) for name in widemargin.__all__ if name[0].isupper())
    yield from ((widemargin.discriminant, name) for name in widemargin.discriminant.__all__)


def _is_estimator(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseEstimator)
