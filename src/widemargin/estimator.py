"""What every estimator of the package has in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from widemargin.arrays import is_sparse
from widemargin.models.kernel import KernelModel
from widemargin.models.linear import LinearModel
from widemargin.multiclass import scheme_of
from widemargin.released import upgraded

Model = KernelModel | LinearModel


class unless_set:
    """Decorates a method that gives an attribute's value for as long as nothing has set one."""

    def __init__(self, method: Callable[[Any], Any]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self._method(instance)


class Estimator(BaseEstimator):
    """Fitted attributes mirror a frozen model. An edit of one gives a new model at its next use."""

    _frozen_model: Any
    n_features_in_: int

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the `locals()` of `__init__`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _adopt(self, model: Model) -> None:
        self.__dict__.update(model.attributes(), _frozen_model=model)

    def _edits(self, model: Model) -> dict[str, Any]:
        return {
            name: value
            for name, kept in model.public.items()
            if (value := getattr(self, name, kept)) is not kept and not _is_same(value, kept)
        }

    def _fitted_model(self) -> Any:
        """The model that the attributes describe now. If they do not fit together, it says so."""
        if not self.__sklearn_is_fitted__() or not (model := getattr(self, "_frozen_model", None)):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )
        if edits := self._edits(model):
            model = self._revised(model, {name[:-1]: value for name, value in edits.items()})
            if normalised := self._edits(model):  # or they would count as edits at every use
                attributes = model.attributes()
                self.__dict__.update({name: attributes[name] for name in normalised})
            self._frozen_model = model
        return model

    def _revised(self, model: Model, fields: dict[str, Any]) -> Model:
        """The model with these fields, and with what follows from them."""
        if model.n_classes == 2:  # it has no scheme of its own, should it be given more classes
            fields["scheme"] = scheme_of(self)
        return replace(model, **fields)

    def _check_loaded(self) -> None:
        self._check_arguments()
        if (width := self._fitted_model().n_features) != self.n_features_in_:
            raise ValueError(f"the model has {width} features, not n_features_in_")

    def _check_arguments(self) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (model := state.get("_frozen_model")) is None:
            return state
        if self.__sklearn_is_fitted__():
            left_out = model.public.keys() - self._edits(model).keys()
        else:  # a user has deleted the weights, and the model would bring them back
            left_out = {"_frozen_model"}
        return {name: value for name, value in state.items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        model = state.get("_frozen_model")
        super().__setstate__((model.attributes() if model else {}) | state)

    def __sklearn_tags__(self) -> Tags:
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


def model_of(estimator: Estimator) -> Any:
    """The frozen model behind a kernel estimator, a linear one or a discriminant."""
    return estimator._fitted_model()


def changed_arguments(estimator: BaseEstimator) -> dict[str, Any]:
    """Those that are not its class's defaults."""
    given, defaults = (each.get_params(deep=False) for each in (estimator, type(estimator)()))
    return {name: value for name, value in given.items() if repr(value) != repr(defaults[name])}


def check_state(estimator: Any) -> None:
    """Raise ValueError unless what a fitted estimator holds is fit for use together."""
    estimator._check_loaded()


def with_model(estimator: Estimator, model: Model, **attributes: Any) -> Any:
    """The estimator, made to hold a model that was fitted elsewhere."""
    estimator.__setstate__(
        {"_frozen_model": model, "n_features_in_": model.n_features} | attributes
    )
    return estimator


def _is_same(value: Any, kept: Any) -> bool:
    if isinstance(kept, np.ndarray):
        is_alike = (value := np.asarray(value)).shape == kept.shape and value.dtype == kept.dtype
        return value is kept or (is_alike and value.tobytes() == kept.tobytes())
    if is_sparse(kept):
        is_alike = type(value) is type(kept) and value.shape == kept.shape
        parts = ("data", "indices", "indptr")
        return is_alike and all(_is_same(getattr(value, p), getattr(kept, p)) for p in parts)
    return type(value) is type(kept) and value == kept
