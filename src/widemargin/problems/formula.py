"""A kernel as data: a sum of products of primitives, which any engine can compile."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Form(IntEnum):
    LINEAR = 0
    POLYNOMIAL = 1
    SIGMOID = 2
    RBF = 3
    LAPLACIAN = 4
    CHI_SQUARED = 5


class Factor(NamedTuple):
    form: Form
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


class Term(NamedTuple):
    weight: float
    factors: tuple[Factor, ...]


class Formula(NamedTuple):
    """Σ weight · Π factors: the form in which engines receive a kernel."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, factor: Factor) -> "Formula":
        return cls((Term(1.0, (factor,)),))

    @property
    def factors(self) -> list[Factor]:
        return [factor for term in self.terms for factor in term.factors]

    def uses(self, form: Form) -> bool:
        return any(factor.form == form for factor in self.factors)

    def is_plain(self, form: Form) -> bool:
        """Whether this is one primitive, of that form and with weight 1."""
        return len(self.factors) == 1 and self.uses(form) and self.terms[0].weight == 1

    @property
    def ignores_shifts(self) -> bool:
        return all(factor.form in (Form.RBF, Form.LAPLACIAN) for factor in self.factors)

    @property
    def is_semidefinite(self) -> bool:
        """Whether every Gram matrix is known to be positive semi-definite."""
        return not any(
            factor.form == Form.SIGMOID or (factor.form == Form.POLYNOMIAL and factor.coef0 < 0)
            for factor in self.factors
        )

    def largest_value(self, squared_norm: float) -> float:
        """A bound on |K| among rows of at most this squared norm."""

        def bound(factor: Factor) -> float:
            if factor.form not in (Form.LINEAR, Form.POLYNOMIAL):
                return 1.0
            return np.power(factor.gamma * squared_norm + abs(factor.coef0), factor.degree)

        with np.errstate(over="ignore", invalid="ignore"):
            return float(sum(t.weight * math.prod(map(bound, t.factors)) for t in self.terms))

    @property
    def tells_rows_apart(self) -> bool:
        """Whether distinct rows are always linearly independent in feature space."""
        decaying = (Form.RBF, Form.LAPLACIAN, Form.CHI_SQUARED)
        return self.is_semidefinite and any(
            all(factor.form in decaying and factor.gamma > 0 for factor in term.factors)
            for term in self.terms
        )
