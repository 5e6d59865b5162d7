"""`train --cv` and `--permutations`: each row is predicted by a procedure that never saw it."""

import warnings
from typing import Any

import numpy as np

import widemargin
from widemargin.cli.data import Data
from widemargin.cli.scores import Outcomes
from widemargin.errors import listing, warn
from widemargin.scoring.metrics import ignores_predictions
from widemargin.scoring.responses import Responses
from widemargin.table.target import REGRESSION

_SIGNIFICANT = 0.05


def check_folds(folds: Any, y: np.ndarray, groups: Any, options: dict[str, Any]) -> None:
    """Before any fit: tell of a class that some fold does not train on, or does not test."""
    classes, codes = np.unique(y, return_inverse=True)
    scoring, remedy = options["scoring"] or "", "It has too few rows, or too few groups."
    with warnings.catch_warnings(action="ignore"):  # `nested_cv` will name a small class
        sides = list(folds.split(y, codes, *[groups] * (groups is not None)))
    for train, test in sides:
        untrained, untested = (np.delete(classes, codes[rows]).tolist() for rows in (train, test))
        fault = f"A fold has no {listing(untrained, 3)} to train on"
        if len(classes) - len(untrained) < 2 or (untrained and ignores_predictions(scoring)):
            raise ValueError(
                f"{fault}, so there is no cross-validated {scoring or 'score'}. {remedy}"
            )
        if untrained:
            warn(f"{fault}, so there is no cross-validated ROC AUC or average precision.")
        if untested and options["permutations"] and ignores_predictions(scoring):
            raise ValueError(
                f"--permutations needs the {scoring} of each fold, and one has no "
                f"{listing(untested, 3)} to test. Lower --cv, or choose another --scoring."
            )


def cross_validate(
    procedure: Any,
    data: Data,
    y: np.ndarray,
    folds: Any,
    training: Outcomes,
    options: dict[str, Any],
) -> Any:
    """The `NestedScore`. Scores are pooled later, so only a permutation test needs the folds'."""
    test: dict[str, Any] = {
        "scoring": "neg_mean_absolute_error" if training.task == REGRESSION else "accuracy"
    }
    if options["permutations"] and training.evidence:
        test = {name: options[name] for name in ("positive", "permutations")}
        test["scoring"] = options["scoring"] or training.evidence.usual_scoring
    test |= data.metadata
    return widemargin.nested_cv(
        procedure, data.X, y, cv=folds, verbose=options["shows_bar"], **test
    )


def outcomes_of(nested: Any, model: Any, data: Data) -> Outcomes:
    outcomes, classes = Outcomes(model), getattr(model, "classes_", None)
    outcomes.add(
        data, Responses(nested.predictions, nested.decision_scores, nested.probabilities, classes)
    )
    return outcomes


def fold_facts(nested: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {"folds": len(nested.scores)}
    if any(nested.best_params):
        facts["choices"] = nested.best_params
    if nested.p_value is not None:
        facts |= {"p_value": nested.p_value, "permutations": len(nested.permutation_scores)}
        if nested.p_value > _SIGNIFICANT >= 1 / (1 + facts["permutations"]):
            warn(f"Shuffled labels often score as well as the true ones: p = {nested.p_value:.2g}.")
    return facts


def selection_frequency(nested: Any) -> dict[Any, float]:
    """The share of the folds that chose each feature, for those that some fold did."""
    names, counts = np.unique(np.concatenate(nested.selected), return_counts=True)
    return dict(zip(names.tolist(), (counts / len(nested.selected)).tolist(), strict=True))
