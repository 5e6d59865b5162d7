"""The losses, one a file. A file with `TASKS` and `make(epsilon)` is a loss of that file's name."""

import functools
import pkgutil
from importlib import import_module
from types import ModuleType

from widemargin.solvers.linear.losses.interface import Loss


def names(task: str) -> list[str]:
    """The losses for "classification" or for "regression"."""
    return [name for name, module in _modules().items() if task in getattr(module, "TASKS", ())]


def make(name: str, epsilon: float = 0.0) -> Loss:
    return _modules()[name].make(float(epsilon))


@functools.cache
def _modules() -> dict[str, ModuleType]:
    found = pkgutil.iter_modules(__path__)
    return {module.name: import_module(f"{__name__}.{module.name}") for module in found}
