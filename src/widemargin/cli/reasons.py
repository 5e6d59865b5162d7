"""Explanations as the commands give them: a few for each row, and which columns matter in all."""

from typing import Any

import numpy as np

import widemargin


def reason_columns(model: Any, X: Any, predictions: np.ndarray, count: int) -> list[Any]:
    return []


def column_effects(model: Any, data: Any) -> Any:
    return [], np.zeros(0), 0, True
