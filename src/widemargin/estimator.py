"""What every estimator of the package has in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator


class unless_set:
    """Decorates a method that gives an attribute's value for as long as nothing has set one."""

    def __init__(self, method: Callable[[Any], Any]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self._method(instance)


class Estimator(BaseEstimator):
    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the `locals()` of `__init__`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @contextmanager
    def _restoring_on_failure(self) -> Iterator[None]:
        """A fit that fails leaves the last model. Ctrl-C also leaves the point to resume from."""
        before = dict(vars(self))
        try:
            yield
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and "_cached_resume" in vars(self):
                before["_cached_resume"] = vars(self)["_cached_resume"]
            self.__dict__ = before
            raise
