"""What a fitted model has chosen, whatever it is wrapped in: its parameters and its features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from widemargin.inspection.wrappers import has_threshold


class Selection(NamedTuple):
    """Which features pass all selectors, and the names of all, where they have names.

    They are counted as they enter the first selector; or, if a later step changes their number,
    as they enter the first selector after it.
    """

    mask: np.ndarray
    names: np.ndarray | None

    @property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.mask) if self.names is None else self.names[self.mask]


def is_table_model(model: Any) -> bool:
    """Whether it is a fitted `TableModel`, which lies above this package."""
    return all(hasattr(model, name) for name in ("columns_", "estimator_", "transform"))


def chosen_parameters(model: Any) -> dict[str, Any]:
    """Those that its tuners chose, and its "threshold"."""
    chosen: dict[str, Any] = {}
    for step in _steps(model):
        chosen |= getattr(step, "best_params_", {})
        if has_threshold(step):
            chosen["threshold"] = step.threshold_
    return chosen


def kept_features(model: Any) -> np.ndarray | None:
    """The names of those that it keeps, or without names their numbers. None if nothing selects."""
    selection = selection_of(model)
    return None if selection is None else selection.kept


def selection_of(model: Any) -> Selection | None:
    mask = names = mask_names = None
    for step in _steps(model):
        if hasattr(step, "best_estimator_") or has_threshold(step):
            continue
        names = getattr(step, "feature_names_in_", names)
        if hasattr(step, "get_support"):
            support = np.array(step.get_support())
            if mask is not None and np.count_nonzero(mask) == len(support):
                mask[np.flatnonzero(mask)] = support
            else:
                mask, mask_names = support, names
        can_rename = names is not None and hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if can_rename else None
    return None if mask is None else Selection(mask, mask_names)


def frequencies(selections: Sequence[Selection]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The share of the selections that keep each feature, and the features' names."""
    masks, name_lists = zip(*selections, strict=True)
    if any(names is None for names in name_lists):
        return (np.mean(masks, axis=0) if len(set(map(len, masks))) == 1 else None), None
    counts: dict[str, int] = {}  # by name, since an encoder may give each fold other columns
    for mask, names in zip(masks, name_lists, strict=True):
        for name, is_kept in zip(names, mask, strict=True):
            counts[name] = counts.get(name, 0) + int(is_kept)
    return np.array(list(counts.values())) / len(masks), np.array(list(counts), object)


def _steps(model: Any) -> list[Any]:
    """A fitted model's parts in the order that data meets them, each wrapper before its content."""
    if isinstance(model, Pipeline):
        return [part for _, step in model.steps for part in _steps(step)]
    if hasattr(model, "best_estimator_"):
        return [model, *_steps(model.best_estimator_)]
    if has_threshold(model) or is_table_model(model):
        return [model, *_steps(model.estimator_)]
    return [model] if hasattr(model, "fit") else []
