"""What a fit has proved about its own answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from typing import Any, cast

import numpy as np

from widemargin.printing import Column, Table, Tabular

# The gap's denominator is at least this fraction of the best constant model's objective.
GAP_FLOOR = 1e-6
FEW_PARTS = 6

# Every status of a fit that stopped short, with its cause and what to try.
SHORTFALLS = {
    "max_iter": "it reached max_iter. Raise max_iter, or scale the features",
    "max_time": "it reached max_time. Raise max_time, or go on with warm_start=True",
    "precision": (
        "rounding in float64 is larger than tol at this scale of the data. "
        "Scale the features, or lower C, or raise tol"
    ),
    "undecided": (
        "it is undecided whether a hard margin exists, or a tube that holds every row: any would "
        "be too steep for float64 at this scale of the data. Use a finite C"
    ),
}


class _Parts:
    """A tuple of certificates, which may be given as their table and is then made at its first use.

    With hundreds of classes, making them takes as long as the fit.
    """

    def __get__(self, instance: Any, owner: Any = None) -> tuple["Certificate", ...]:
        if instance is None:
            return ()
        if isinstance(parts := vars(instance).get("parts", ()), np.ndarray):
            parts = vars(instance)["parts"] = _certificates(parts)
        return parts

    def __set__(self, instance: Any, parts: Any) -> None:
        vars(instance)["parts"] = parts


@dataclass(frozen=True)
class Certificate(Tabular):
    """The evidence for a fit, computed in float64 over all training rows.

    A kernel or linear estimator keeps one as `certificate_`. `print` shows it as a table with a
    line for each part, and so does a notebook; its `repr` is one line. A figure that the method
    cannot know is None, and prints as "unknown".

    Attributes
    ----------
    converged : bool
        Whether the stopping rule holds. The estimator's `tol` bounds `kkt_violation` in a kernel
        model, and `gap` in a linear one.
    status : str
        A fit that converged is "optimal", or "stationary" if its kernel may be indefinite. "sgd",
        "imported" and "approximation" (a compressed model) prove nothing. The others say why the
        fit stopped short: "max_iter", "max_time", "precision" (rounding is larger than `tol`),
        "undecided" (whether a hard margin exists), "diverged", "stalled" or "no_minimiser".
    kkt_violation : float or None
        How far the optimality conditions are from holding; 0 at the optimum.
    primal : float or None
        The objective of the fitted model.
    dual : float or None
        A lower bound on the objective of any model.
    gap : float or None
        `primal - dual` over the larger of their magnitudes, or over a small floor if both are
        near 0.
    parts : tuple of Certificate
        The certificate of each binary problem or target. The fields above are the worst among
        them: the largest violation, and the objectives of the largest gap.

    Examples
    --------
    >>> from widemargin import SVC
    >>> X, y = [[-3], [-2], [-1], [1], [2], [3], [4]], [0, 0, 0, 1, 1, 1, 0]
    >>> certificate = SVC(kernel="linear", tol=1e-8).fit(X, y).certificate_
    >>> certificate.status, round(certificate.primal, 4), round(certificate.dual, 4)
    ('optimal', 4.08, 4.08)
    >>> print(certificate)
    Certificate
    converged  status   kkt_violation    primal      dual      gap
    True       optimal  ...            4.080000  4.080000      ...
    """

    converged: bool
    status: str
    kkt_violation: float | None
    primal: float | None
    dual: float | None
    gap: float | None
    parts: tuple["Certificate", ...] = field(default=(), repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"parts": self.parts}

    def _table(self) -> Table:
        title, lines, columns = "Certificate", [self], []
        if len(parts := self.parts) > 1:
            n_converged = sum(part.converged for part in parts)
            title += f" of {len(parts):,} problems, of which {n_converged:,} converged"
            lines += parts
            columns.append(Column("part", ["worst", *range(len(parts))]))
        for each in fields(self)[:-1]:
            values = [getattr(line, each.name) for line in lines]
            digits = 7 if each.name in ("primal", "dual") else 2  # those two differ only late
            columns.append(Column(each.name, values, digits=digits))
        return Table(title, columns)


Certificate.parts = _Parts()  # type: ignore[assignment]

UNVERIFIED = Certificate(False, "max_time", None, None, None, None)
APPROXIMATION = Certificate(False, "approximation", None, None, None, None)


def relative_gap(primal: float, dual: float, floor: float) -> float:
    """`floor` is the least denominator, without which an optimum of 0 could not be certified."""
    if primal == float("inf"):
        return 1.0
    scale = max(abs(primal), abs(dual), floor)
    return float((primal - dual) / scale) if scale else 0.0


def worst_of(parts: Sequence[Certificate]) -> Certificate:
    """One certificate for several problems; its objectives are those of the largest gap."""
    widest = max(parts, key=lambda part: float("inf") if part.gap is None else part.gap)
    weakest = min(parts, key=lambda part: part.converged)
    violations = [part.kkt_violation for part in parts if part.kkt_violation is not None]
    return Certificate(
        converged=weakest.converged,
        status=weakest.status,
        kkt_violation=max(violations) if len(violations) == len(parts) else None,
        primal=widest.primal,
        dual=widest.dual,
        gap=widest.gap,
        parts=tuple(parts),
    )


def line_of(certificate: Certificate) -> tuple[Any, ...]:
    """Its fields but `parts`. A *table* is an array of objects with such a line for each."""
    return tuple(getattr(certificate, each.name) for each in fields(certificate)[:-1])


def worst_in(table: np.ndarray) -> Certificate:
    """`worst_of` the certificates of a table."""
    if len(table) <= FEW_PARTS:
        return worst_of(_certificates(table))
    converged, violations, gaps = table[:, [0, 2, 5]].astype(float).T  # None is NaN, the largest
    telling = sorted({converged.argmin(), violations.argmax(), gaps.argmax()})
    return replace(worst_of(_certificates(table[telling])), parts=cast(Any, table))


def _certificates(table: np.ndarray) -> tuple[Certificate, ...]:
    return tuple(starmap(Certificate, table.tolist()))
