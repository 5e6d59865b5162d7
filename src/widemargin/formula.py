"""A kernel as data, which any backend can compute; and the one table of kernel forms.

A *form* is a `Profile`, a function of one number, applied to a `Measure` of two rows. Backends and
exports implement measures and profiles, and refuse any that they lack. All else that the package
needs to know of a form stands in `FORMS`, and none of it has a default.
"""

import math
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, Self

import numpy as np

from widemargin.arguments import check_choice, check_number


class Measure(Enum):
    DOT = "dot product"  # x·z
    SQUARED = "squared distance"  # ‖x - z‖²
    ABSOLUTE = "Laplacian distance"  # Σ |xᵢ - zᵢ|
    CHI = "chi-squared distance"  # Σ (xᵢ - zᵢ)² / (xᵢ + zᵢ)


class Profile(Enum):
    """Each is a function of u = gamma · measure + coef0."""

    IDENTITY = "u"
    POWER = "u ** degree"
    TANH = "tanh(u)"
    DECAY = "exp(-u)"


_PROFILES: dict[Profile, Callable[[np.ndarray, int], np.ndarray]] = {
    Profile.IDENTITY: lambda u, degree: u,
    Profile.POWER: np.power,
    Profile.TANH: lambda u, degree: np.tanh(u),
    Profile.DECAY: lambda u, degree: np.exp(np.clip(-u, -300, 0)),  # denormal numbers are slow
}


class Form(NamedTuple):
    measure: Measure
    profile: Profile
    parameters: tuple[str, ...]  # those of a `Factor` that it uses
    is_semidefinite: Callable[["Factor"], bool]  # whether every Gram matrix is known to be
    is_definite: bool  # whether, with gamma > 0, distinct rows are linearly independent
    bound: Callable[["Factor", float], float]  # on |K| among rows of at most this squared norm


def _polynomial_bound(factor: "Factor", squared_norm: float) -> float:
    return np.power(factor.gamma * squared_norm + abs(factor.coef0), factor.degree)


def _decaying(measure: Measure) -> Form:
    return Form(measure, Profile.DECAY, ("gamma",), lambda _: True, True, lambda *_: 1.0)


# Model files and pickles hold these names. The first four are also scikit-learn's.
FORMS = {
    "linear": Form(Measure.DOT, Profile.IDENTITY, (), lambda _: True, False, _polynomial_bound),
    "poly": Form(
        Measure.DOT,
        Profile.POWER,
        ("degree", "gamma", "coef0"),
        lambda factor: factor.coef0 >= 0,
        False,
        _polynomial_bound,
    ),
    "sigmoid": Form(
        Measure.DOT, Profile.TANH, ("gamma", "coef0"), lambda _: False, False, lambda *_: 1.0
    ),
    "rbf": _decaying(Measure.SQUARED),
    "laplacian": _decaying(Measure.ABSOLUTE),
    "chi_squared": _decaying(Measure.CHI),
}


class Factor(NamedTuple):
    """A form, by its name in `FORMS`, with the values of its parameters."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    @classmethod
    def checked(cls, name: str, **values: Any) -> Self:
        """From those of the values that the form uses."""
        check_choice("kernel", name, FORMS)
        _, gamma, coef0, degree = cls(name, **{key: values[key] for key in FORMS[name].parameters})
        check_number("gamma", gamma, 0)
        check_number("coef0", coef0)
        check_number("degree", degree, 0, 2**31, whole=True)
        return cls(name, float(gamma), float(coef0), int(degree))

    @property
    def form(self) -> Form:
        return FORMS[self.name]

    @property
    def arguments(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in self.form.parameters}

    def at(self, measures: np.ndarray) -> np.ndarray:
        """The kernel's values where its measure has these."""
        with np.errstate(over="ignore"):  # an operator refuses it, with a message
            return _PROFILES[self.form.profile](self.gamma * measures + self.coef0, self.degree)


class Term(NamedTuple):
    weight: float
    factors: tuple[Factor, ...]


class Formula(NamedTuple):
    """Σ weight · Π factors."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, name: str, **values: Any) -> Self:
        """The kernel that is one form."""
        return cls((Term(1.0, (Factor.checked(name, **values),)),))

    @property
    def factors(self) -> list[Factor]:
        return [factor for term in self.terms for factor in term.factors]

    @property
    def sole_factor(self) -> Factor | None:
        """The kernel's factor, if it has only one, and that with weight 1."""
        (weight, factors), *others = self.terms
        return factors[0] if weight == 1 and len(factors) == 1 and not others else None

    def is_plain(self, name: str) -> bool:
        return (factor := self.sole_factor) is not None and factor.name == name

    def uses(self, measure: Measure) -> bool:
        return any(factor.form.measure is measure for factor in self.factors)

    @property
    def ignores_shifts(self) -> bool:
        return all(f.form.measure in (Measure.SQUARED, Measure.ABSOLUTE) for f in self.factors)

    @property
    def is_semidefinite(self) -> bool:
        return all(factor.form.is_semidefinite(factor) for factor in self.factors)

    @property
    def tells_rows_apart(self) -> bool:
        """Whether distinct rows are always linearly independent in feature space."""
        return self.is_semidefinite and any(
            all(factor.form.is_definite and factor.gamma > 0 for factor in term.factors)
            for term in self.terms
        )

    def largest_value(self, squared_norm: float) -> float:
        """A bound on |K| among rows of at most this squared norm."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(
                sum(
                    weight * math.prod(each.form.bound(each, squared_norm) for each in factors)
                    for weight, factors in self.terms
                )
            )


LINEAR = Formula.of("linear")


class Expandable:
    """A kernel object, as the layers below `kernels` know it."""

    def _formula(self) -> Formula:
        """Check the parameters and expand the kernel."""
        raise NotImplementedError


def formula_of(kernel: Expandable) -> Formula:
    """The kernel as backends take it. Its parameters are checked on the way."""
    if not isinstance(kernel, Expandable):
        raise TypeError(f"Only kernels of widemargin.kernels combine; got {kernel!r}.")
    return kernel._formula()
