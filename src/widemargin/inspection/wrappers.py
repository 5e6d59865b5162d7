"""Seeing through pipelines, searches, selectors, thresholds and table models."""

from typing import Any

from sklearn.pipeline import Pipeline


def has_threshold(model: Any) -> bool:
    """Whether it is a fitted `Thresholded`. `SelectFromModel` has one too, but predicts nothing."""
    return all(hasattr(model, name) for name in ("threshold_", "estimator_", "predict"))


def unwrap(model: Any, *steps: Any) -> tuple[tuple[Any, ...], Any]:
    """The transformers that a fitted model passes rows through, and the estimator after them."""
    if isinstance(model, Pipeline):
        transformers = [model[:-1]] if len(model) > 1 else []
        return unwrap(model[-1], *steps, *transformers)
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, *steps)
    if has_threshold(model):
        return unwrap(model.estimator_, *steps)
    if hasattr(model, "estimator_") and hasattr(model, "transform"):
        return unwrap(model.estimator_, *steps, model)
    return steps, model
