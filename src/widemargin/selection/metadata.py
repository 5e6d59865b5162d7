"""Handing weights and groups to every part of a composite estimator that has use for them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from widemargin.selection.folds import group_splitter, splits
from widemargin.svm.base import fit_in_groups


def fit_copy(
    estimator: Any, X: Any, y: Any, metadata: dict[str, np.ndarray], must_weigh: bool = True
) -> Any:
    """A fitted copy. `metadata` may hold "sample_weight" and "groups".

    Weights that no part takes are an error, if it `must_weigh`.
    """
    model = clone(estimator)
    if "groups" in metadata:
        for part in filter(_draws_folds, _parts(model)):
            part.set_params(cv=group_splitter(part.cv, y, not is_regressor(part)))
    route = _by_request if get_config()["enable_metadata_routing"] else _by_name
    arguments = route(model, y, metadata)
    is_weighed = any(key.endswith("sample_weight") for key in arguments)
    if must_weigh and "sample_weight" in metadata and not is_weighed:
        raise ValueError(f"sample_weight is given, but {type(estimator).__name__} takes none.")
    return fit_in_groups(metadata.get("groups"), model, X, y, **arguments)


def _parts(model: Any) -> Iterator[Any]:
    yield model
    yield from (part for part in model.get_params().values() if hasattr(part, "fit"))


def _draws_folds(part: Any) -> bool:
    return hasattr(part, "cv") and not isinstance(part.cv, str)  # such as "prefit"


def _by_request(model: Any, y: Any, metadata: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Under scikit-learn's metadata routing. A part that has made no choice gets what it takes."""
    for part, method in product(_parts(model), ("fit", "score")):
        requests = getattr(getattr(get_routing_for_object(part), method, None), "requests", {})
        if undecided := [name for name in metadata if requests.get(name, False) is None]:
            getattr(part, f"set_{method}_request")(**dict.fromkeys(undecided, True))
    wanted = get_routing_for_object(model).consumes("fit", list(metadata))
    return {name: metadata[name] for name in wanted}


def _by_name(
    model: Any, y: Any, metadata: dict[str, np.ndarray], all_rows: bool = True
) -> dict[str, np.ndarray]:
    """Without routing: by a pipeline's prefixes. Inside a search, a part has not `all_rows`."""
    if not hasattr(model, "fit"):  # a step may be "passthrough"
        return {}
    if isinstance(model, Pipeline):
        return {
            f"{prefix}__{key}": value
            for prefix, step in model.steps
            for key, value in _by_name(step, y, metadata, all_rows).items()
        }
    if hasattr(model, "refit") and hasattr(model, "estimator"):  # one of scikit-learn's searches
        arguments = _by_name(model.estimator, y, metadata, False)
        if "groups" in arguments:  # it keeps those for its own splitter
            _refuse(model.estimator)
        return arguments | ({"groups": metadata["groups"]} if "groups" in metadata else {})
    arguments = {name: rows for name, rows in metadata.items() if has_fit_parameter(model, name)}
    if "groups" in metadata and "groups" not in arguments:
        for part in filter(_draws_folds, _parts(model)):
            if part is model and all_rows:
                part.set_params(
                    cv=splits(part.cv, y, y, metadata["groups"], not is_regressor(part))
                )
            else:
                _refuse(part)
    return arguments


def _refuse(part: Any) -> None:
    raise ValueError(
        f"The folds of {type(part).__name__} would split the groups, which cannot reach it without "
        "scikit-learn's routing: call sklearn.set_config(enable_metadata_routing=True)."
    )
