"""Seeing through pipelines, searches, selectors, thresholds and table models."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline


def has_threshold(model: Any) -> bool:
    """Whether it is a fitted `Thresholded`. `SelectFromModel` has one too, but predicts nothing."""
    return all(hasattr(model, name) for name in ("threshold_", "estimator_", "predict"))


def flattened(pipeline: Pipeline) -> Iterator[tuple[str, Any]]:
    """The named steps that act on new rows, with those of any pipeline within it."""
    for name, step in pipeline.steps:
        if isinstance(step, Pipeline):
            yield from flattened(step)
        elif not (isinstance(step, str | None) or hasattr(step, "fit_resample")):
            yield name, step


def _inner(model: Any) -> tuple[list[Any], Any]:
    """A wrapper's own transformers, and the model after them. For any other, that is None."""
    if isinstance(model, Pipeline):
        *transformers, final = [step for _, step in flattened(model)] or [None]
        return transformers, final
    if hasattr(model, "best_estimator_"):
        return [], model.best_estimator_
    if has_threshold(model):
        return [], model.estimator_
    if hasattr(model, "estimator_") and hasattr(model, "transform"):
        return [model], model.estimator_
    return [], None


def layers(model: Any) -> Iterator[Any]:
    """A fitted model, the one that it wraps, and so on."""
    while model is not None:
        yield model
        model = _inner(model)[1]


def unwrap(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The transformers that a fitted model passes rows through, and the estimator after them."""
    *wrappers, final = layers(model)
    return tuple(step for wrapper in wrappers for step in _inner(wrapper)[0]), final
