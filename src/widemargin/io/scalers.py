"""The scalers of scikit-learn's that may stand before one of our models in a `Pipeline`."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import check_stored
from widemargin.inspection.wrappers import flattened
from widemargin.io.catalogue import is_public_estimator

SCALERS = {
    kind.__name__: kind
    for kind in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, Normalizer)
}


def split_pipeline(pipeline: Pipeline, destination: str) -> tuple[list[Any], Any]:
    """Its scalers, and our model at its end. Any other step is refused by name."""
    *scalers, (last, final) = list(flattened(pipeline)) or [("passthrough", None)]
    faults = [(name, step) for name, step in scalers if type(step) not in SCALERS.values()]
    if not is_public_estimator(final):
        faults.append((last, final))
    if faults:
        name, kind = faults[0][0], type(faults[0][1])
        raise TypeError(
            f"{destination} cannot hold the step {name!r}, a {kind.__name__} of "
            f"{kind.__module__.split('.')[0]}. A Pipeline may have {', '.join(SCALERS)}, and then "
            "one model of widemargin. For other steps, use pickle, or io.register_skl2onnx."
        )
    return [scaler for _, scaler in scalers], final


def shift_and_scale(scaler: Any) -> tuple[np.ndarray, np.ndarray]:
    """Of a scaler that gives (x - shift) / scale, before any clipping."""
    check_is_fitted(scaler)
    shift, scale = np.zeros(scaler.n_features_in_), np.ones(scaler.n_features_in_)
    if type(scaler) is MinMaxScaler:
        return -np.float64(1) * scaler.min_ / scaler.scale_, scale / scaler.scale_
    if getattr(scaler, "with_mean", False):
        shift = scaler.mean_
    if getattr(scaler, "with_centering", False):
        shift = scaler.center_
    if getattr(scaler, "with_std", getattr(scaler, "with_scaling", True)):
        scale = scaler.scale_
    return shift, scale


def check_scaler(scaler: Any) -> None:
    """Refuse a loaded scaler whose arrays do not fit together."""
    if type(scaler) is Normalizer:
        check_choice("norm", scaler.norm, ("l1", "l2", "max"))
        return
    with np.errstate(all="ignore"):
        shift, scale = shift_and_scale(scaler)
    for name, values in (("shift", shift), ("scale", scale)):
        check_stored(f"a scaler's {name}", values, (scaler.n_features_in_,))
    check_number("a scaler's least scale", float(scale.min()), 0, above=True)


def check_pipeline(pipeline: Pipeline) -> None:
    scalers, final = split_pipeline(pipeline, "A model file")
    widths = {getattr(step, "n_features_in_", None) for step in (*scalers, final)}
    if len(widths) > 1:
        raise ValueError("the steps of its pipeline were not fitted to the same features")
