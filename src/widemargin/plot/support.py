"""Support vectors: which are free (0 < α < C) and which bounded (α = C), and their outlines."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.arrays import as_array
from widemargin.certificate import APPROXIMATION
from widemargin.estimator import Estimator, model_of
from widemargin.models.decision import Decision
from widemargin.models.kernel import weights_of
from widemargin.plot import style
from widemargin.plot.style import Axes
from widemargin.plot.subject import Subject

FREE, BOUNDED = "free support vector", "bounded support vector"
EITHER, CLOSE = "support vector", "not beyond margin"
OUTLINES = {FREE: "o", BOUNDED: "s", EITHER: "D", CLOSE: "D"}
ROUNDING = 1e-9


def support_groups(subject: Subject, targets: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The rows of each kind; no kinds if the model's support vectors are not among the rows."""
    if (support := subject.support()) is None:
        return {}
    if (is_bounded := _are_bounded(subject, support, targets)) is None:
        return {EITHER: support}
    return {FREE: support[~is_bounded], BOUNDED: support[is_bounded]}


def draw_outlines(ax: Axes, points: np.ndarray, groups: dict[str, np.ndarray]) -> None:
    for kind, rows in groups.items():
        style.outline(ax, points[rows], len(points), OUTLINES[kind], label=kind)


def _are_bounded(
    subject: Subject, support: np.ndarray, targets: np.ndarray | None
) -> np.ndarray | None:
    """Whether each has α at its bound in some binary problem. None if that cannot be told."""
    core = subject.core
    certificate = getattr(core, "certificate_", None)
    if certificate == APPROXIMATION:  # its weights are no multipliers
        return None
    beta = _coefficients(core)
    alpha = np.abs(beta)
    if isinstance(core, Estimator) and (bounds := model_of(core).row_bounds) is not None:
        return (alpha >= (1 - ROUNDING) * bounds[support, None]).any(axis=1)
    if getattr(core, "C", None) == np.inf:
        return np.zeros(len(support), bool)
    if getattr(core, "fit_status_", 0):
        return None

    # The model has not kept the sample weights, which scale each row's bound. But at the optimum,
    # a vector that falls short of its margin is at its bound, whatever that is.
    shortfalls = np.where(alpha > 0, _shortfalls(subject, support, np.sign(beta), targets), 0)
    violation = getattr(certificate, "kkt_violation", None)
    band = getattr(core, "tol", 1e-3) if violation is None else violation
    is_nu_classifier = is_classifier(core) and subject.has_nu
    if is_nu_classifier:  # its tolerance applies before its scores are scaled
        band = band * np.maximum(1, alpha.max(axis=0))
    elif is_regressor(core) and subject.has_nu:  # the tube's width is just as inexact
        band = 2 * band
    if is_nu_classifier or violation is None:
        # No vector lies beyond its margin, so any that seems to shows how inexact the scores are.
        band = np.maximum(band, -2 * shortfalls.min(axis=0))
    is_short = shortfalls > band + 1e-12 * (1 + alpha.sum(axis=0))

    # One on the margin may be at its bound too. That shows if the fit had no sample weights.
    shares = alpha / _class_factors(core)
    usual = shares.max(axis=0) if is_nu_classifier else getattr(core, "C", None) or 1.0
    is_usual = np.isclose(shares, usual, rtol=ROUNDING, atol=0)
    is_unweighted = (is_usual | (~is_short & (shares < usual))).all(axis=0)
    if is_nu_classifier:  # without a short vector, the largest α need not be the bound
        is_unweighted &= is_short.any(axis=0)
    return (is_short | (is_usual & is_unweighted)).any(axis=1)


def _coefficients(core: Any) -> np.ndarray:
    """[vector, problem]: α, with the sign of the vector's side."""
    if isinstance(core, Estimator):
        return model_of(core).weights.toarray()
    decision = Decision(classes=getattr(core, "classes_", None))
    return weights_of(as_array(core.dual_coef_), core.n_support_, decision).toarray()


def _class_factors(core: Any) -> np.ndarray:
    """[vector, 1]: the weight of each vector's class."""
    if not is_classifier(core):
        return np.ones((1, 1))
    return np.repeat(core.class_weight_, core.n_support_)[:, None]


def _shortfalls(
    subject: Subject, support: np.ndarray, signs: np.ndarray, targets: np.ndarray | None
) -> np.ndarray:
    """[vector, problem]: how far each is on the wrong side of its margin, or out of the tube."""
    vectors = subject.rows[support]
    if targets is not None and is_regressor(subject.core):
        residuals = (targets[support] - subject.ask("predict", vectors))[:, None]
        return (signs * residuals - subject.tube(targets)) / subject.target_scale
    return is_classifier(subject.core) - signs * subject.problem_scores(vectors)
