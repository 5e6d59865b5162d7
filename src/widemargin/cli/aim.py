"""What the user says matters: `--positive`, `--scoring` and `--threshold`, checked before a fit."""

import difflib
import warnings
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import get_scorer_names

from widemargin.cli.cluster import wants_cluster
from widemargin.cli.data import OUTLIERS, Data, task_for
from widemargin.cli.scores import signs_of
from widemargin.errors import listing, warn
from widemargin.scoring.metrics import (
    OF_ONE_CLASS,
    RANKINGS,
    apply_scorer,
    needs_probabilities,
    positive_class,
    scorers_positive,
    single_metric,
)
from widemargin.scoring.responses import Responses
from widemargin.scoring.scorecard import INLIER, OUTLIER, scores_pairs
from widemargin.table.target import label_named


def settle_aim(options: dict[str, Any], data: Data, estimator: Any) -> np.ndarray:
    """Settle what matters, in the options, the estimator and `data.origin`. Gives the fit's y."""
    y, known, scoring = data.y, estimator.get_params(), options["scoring"]
    positive = positive_label(options["positive"], estimator, y)
    if "scoring" in known and scoring and options["positive"] is None and is_classifier(estimator):
        # A tuner's scorers look at the label 1 where there is one, as scikit-learn's do.
        positive = 1 if scorers_positive(y) is None and positive is not None else positive
    options["positive"] = positive
    if "scoring" in known:
        aim = {"scoring": scoring, "positive": positive}
        unset = aim.keys() & known.keys() - options["arguments"].keys()
        estimator.set_params(**{name: aim[name] for name in unset})
    if scoring is not None:
        check_scoring(scoring, estimator, None if y is None else np.unique(y), positive)
    kept = {"positive_": positive, "scoring_": scoring}
    data.origin |= {name: value for name, value in kept.items() if value is not None}
    if task_for(estimator) == OUTLIERS:
        y = _aim_at_outliers(options, data)
    if options["threshold"] is not None:
        from widemargin.selection.threshold import check_threshold

        check_threshold(estimator, options["threshold"], scoring, y)
    if wants_cluster(options) and options["threshold"] is not None:
        raise click.UsageError("On a cluster, there is no --threshold.")
    is_shared = type(estimator).__name__.removesuffix("CV") in ("SVC", "SVR")
    if wants_cluster(options) and options["tune"] and not is_shared:
        raise click.UsageError("On a cluster, --tune is for SVC and SVR only.")
    assert y is not None
    if options["permutations"]:
        from widemargin.selection.permutations import checked_shuffles

        checked_shuffles(y, data.metadata, not is_regressor(estimator))
    return y


def _aim_at_outliers(options: dict[str, Any], data: Data) -> np.ndarray:
    """The labels as 1 and -1; all 1 where there are none."""
    signs = None if data.y is None else signs_of(data.y, options["positive"], None)
    if data.y is not None and len(labels := np.unique(data.y).tolist()) == 1 and signs is None:
        data.origin["inlier_"], signs = labels[0], np.ones(len(data), int)
    signs = np.ones(len(data), int) if signs is None else signs
    for flag in ("tune", "permutations"):
        if options[flag] and len(set(signs.tolist())) < 2:
            raise ValueError(
                f"--{flag} needs rows labelled 1 and -1, or outliers that --positive names, to "
                "score an outlier detector."
            )
    if "nu" not in options["arguments"] and not options["tune"]:
        share = np.mean(signs == OUTLIER)
        warn(
            "The default --nu, 0.5, flags about half of the rows as outliers. Give the share that "
            f"you expect, such as --nu {share or 0.05:.2g}."
        )
    options["positive"] = OUTLIER
    return signs


def positive_label(text: str | None, model: Any, labels: np.ndarray | None) -> Any:
    """The label that --positive spells, or the rarer of two. Outliers may have been kept out."""
    if text is None:
        is_signed = labels is not None and set(labels.tolist()) <= {OUTLIER, INLIER}
        if labels is None or is_regressor(model) or (is_signed and not is_classifier(model)):
            return None
        return positive_class(labels)
    if is_regressor(model):
        raise click.UsageError("--positive names a class, but this is regression.")
    classes = np.unique([] if labels is None else labels)
    if (label := label_named(text, classes)) is None and len(classes) > 1:
        fault = f"{text!r} is not one of the classes, {listing(classes.tolist())}."
        raise click.BadParameter(fault, param_hint="--positive")
    return text if label is None else label


def check_scoring(name: str, model: Any, classes: np.ndarray | None, positive: Any) -> None:
    """Try the scorer on made-up answers of the kind that the model will give."""
    if name not in get_scorer_names():
        stem = name.lower().removesuffix("_score")
        alike = difflib.get_close_matches(stem, get_scorer_names(), 4, 0.5)
        usual = ["accuracy", "balanced_accuracy", "f1", "roc_auc", "r2"]
        fault = f"{name!r} is none of scikit-learn's scorers, such as {listing(alike or usual)}."
    elif is_regressor(model):
        amounts = np.arange(1.5, 5)
        fault = _fault(name, Responses(amounts), amounts, None, "regression")
    else:
        classes = np.array([OUTLIER, INLIER]) if not is_classifier(model) else np.asarray(classes)
        y, shares = np.tile(classes, 2), np.full((2 * len(classes), len(classes)), 1 / len(classes))
        said = Responses(y, shares[:, 0] if len(classes) == 2 else shares, shares, classes)
        if needs_probabilities(name) and not hasattr(model, "predict_proba"):
            fault = f"{name} needs probabilities. Train an SVC with --probability."
        elif name in (*RANKINGS, "top_k_accuracy") and scores_pairs(model, len(classes)):
            fault = f"{name} needs a score for each class: leave out --decision-function-shape ovo."
        elif name in OF_ONE_CLASS and len(classes) > 2 and positive is None:
            average = [other for other in get_scorer_names() if other.startswith(f"{name}_")]
            fault = f"{name} is of one class, and there are {len(classes)}. Give --positive"
            fault += f", or score by {listing(average[:2])}." if average else "."
        else:
            fault = _fault(name, said, y, classes[0], "these classes")
    if fault:
        raise click.BadParameter(fault, param_hint="--scoring")


def _fault(name: str, said: Responses, y: np.ndarray, positive: Any, subject: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            apply_scorer(single_metric(name, positive), said, None, y, None)
    except ValueError:
        return f"{name} cannot score {subject}."
    return ""
