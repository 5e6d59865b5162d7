"""A kernel as data, which any backend can compute; and the one table of kernel forms.

A *form* is a `Profile`, a function of one number, applied to a `Measure` of two rows. Backends and
exports implement measures and profiles, and refuse any that they lack. All else that the package
needs to know of a form stands in `FORMS`, and none of it has a default.
"""

import math
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, Self, TypeGuard

import numpy as np

from widemargin.arguments import check_choice, check_number


class Measure(Enum):
    DOT = "dot product"  # x·z
    SQUARED = "squared distance"  # ‖x - z‖²
    ABSOLUTE = "Laplacian distance"  # Σ |xᵢ - zᵢ|
    CHI = "chi-squared distance"  # Σ (xᵢ - zᵢ)² / (xᵢ + zᵢ)
    MINIMUM = "intersection"  # Σ min(xᵢ, zᵢ)
    TANIMOTO = "Tanimoto coefficient"  # x·z / (x·x + z·z - x·z), and 1 between empty rows
    SCALES = "scales"  # 1 / √(k(x, x) k(z, z)) for a factor's `inner` kernel k, or 0


class Profile(Enum):
    """Each is a function of u = gamma · measure + coef0."""

    IDENTITY = "u"
    POWER = "u ** degree"
    TANH = "tanh(u)"
    DECAY = "exp(-u)"
    MATERN = "p(√u) exp(-√u)"  # p(r) is 1, 1 + r or 1 + r + r²/3, for a degree of 1, 3 or 5


# A block of some kernel matrix, from the numbers of its rows and of its columns.
Blocks = Callable[[np.ndarray, np.ndarray], np.ndarray]


class RowSizes(NamedTuple):
    """All that the kernel's value between a row and itself depends on; or their largest."""

    squares: Any  # Σ xᵢ²
    sums: Any  # Σ xᵢ, if the kernel has an intersection


def matern_coefficients(degree: int) -> tuple[float, float]:
    """Those of r and of r² in p(r)."""
    return float(degree > 1), (degree > 3) / 3


def _matern(u: np.ndarray, degree: int) -> np.ndarray:
    r, (linear, square) = np.sqrt(np.clip(u, 0, 300**2)), matern_coefficients(degree)
    return (1 + r * (linear + r * square)) * np.exp(-r)


_PROFILES: dict[Profile, Callable[[np.ndarray, int], np.ndarray]] = {
    Profile.IDENTITY: lambda u, degree: u,
    Profile.POWER: np.power,
    Profile.TANH: lambda u, degree: np.tanh(u),
    Profile.DECAY: lambda u, degree: np.exp(np.clip(-u, -300, 0)),  # denormal numbers are slow
    Profile.MATERN: _matern,
}


class Form(NamedTuple):
    measure: Measure
    profile: Profile
    parameters: tuple[str, ...]  # those of a `Factor` that it uses
    is_semidefinite: Callable[["Factor"], bool]  # whether every Gram matrix is known to be
    is_definite: bool  # whether, with gamma > 0, distinct rows are linearly independent
    bound: Callable[["Factor", RowSizes], float]  # on |K| among rows of at most these sizes


def _polynomial_bound(factor: "Factor", sizes: RowSizes) -> float:
    return np.power(factor.gamma * sizes.squares + abs(factor.coef0), factor.degree)


def _one(factor: "Factor", sizes: RowSizes) -> float:
    return 1.0


def _decaying(measure: Measure) -> Form:
    return Form(measure, Profile.DECAY, ("gamma",), lambda _: True, True, _one)


def _bare(measure: Measure, bound: Callable[["Factor", RowSizes], float]) -> Form:
    return Form(measure, Profile.IDENTITY, (), lambda _: True, False, bound)


# Model files and pickles hold these names. The first four are also scikit-learn's.
FORMS = {
    "linear": _bare(Measure.DOT, _polynomial_bound),
    "poly": Form(
        Measure.DOT,
        Profile.POWER,
        ("degree", "gamma", "coef0"),
        lambda factor: factor.coef0 >= 0,
        False,
        _polynomial_bound,
    ),
    "sigmoid": Form(Measure.DOT, Profile.TANH, ("gamma", "coef0"), lambda _: False, False, _one),
    "rbf": _decaying(Measure.SQUARED),
    "laplacian": _decaying(Measure.ABSOLUTE),
    "chi_squared": _decaying(Measure.CHI),
    "matern": _decaying(Measure.SQUARED)._replace(
        profile=Profile.MATERN, parameters=("gamma", "degree")
    ),
    "tanimoto": _bare(Measure.TANIMOTO, _one),
    "intersection": _bare(Measure.MINIMUM, lambda _, sizes: sizes.sums),
    # Its bound is that of the smallest row, which `Formula.largest_value` finds.
    "normalizer": _bare(Measure.SCALES, lambda *_: 1.0)._replace(parameters=("inner",)),
}


class Factor(NamedTuple):
    """A form, by its name in `FORMS`, with the values of its parameters."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    inner: "Formula | None" = None

    @classmethod
    def checked(cls, name: str, **values: Any) -> Self:
        """From those of the values that the form uses."""
        check_choice("kernel", name, FORMS)
        used = {key: values[key] for key in FORMS[name].parameters}
        _, gamma, coef0, degree, inner = cls(name, **used)
        if "inner" in used and not isinstance(inner, Formula):
            raise ValueError("a normalizer lacks its kernel")
        check_number("gamma", gamma, 0)
        check_number("coef0", coef0)
        check_number("degree", degree, 0, 2**31, whole=True)
        return cls(name, float(gamma), float(coef0), int(degree), inner)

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

    def diagonal(self, sizes: RowSizes) -> np.ndarray:
        """Its value between each row and itself."""
        if self.inner is not None:
            return np.square(inverse_roots(self.inner.diagonal(sizes)))
        own = {Measure.DOT: sizes.squares, Measure.MINIMUM: sizes.sums, Measure.TANIMOTO: 1.0}
        return self.at(own.get(self.form.measure, 0.0) + 0 * sizes.squares)


def inverse_roots(diagonal: np.ndarray) -> np.ndarray:
    """The scale that brings each row to length 1 in feature space; 0 if it has no length."""
    if not 0 <= diagonal.min() <= diagonal.max() < 1e150:
        raise ValueError(
            "A kernel can be normalised only if k(x, x) is finite and not negative for every row."
        )
    return np.divide(1, np.sqrt(diagonal), out=np.zeros(len(diagonal)), where=diagonal > 1e-300)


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
    def size(self) -> int:
        """Its factors, with those inside its normalizers."""
        return sum(1 + (factor.inner.size if factor.inner else 0) for factor in self.factors)

    @property
    def normalized_parts(self) -> list["Formula"]:
        """The distinct kernels inside its normalizers."""
        return list(dict.fromkeys(factor.inner for factor in self.factors if factor.inner))

    def scaled(self, weight: float) -> "Formula":
        return Formula(tuple(Term(weight * own, factors) for own, factors in self.terms))

    def normalized(self) -> "Formula":
        """k(x, z) / √(k(x, x) k(z, z))"""
        if not any(map(self.uses, (Measure.DOT, Measure.MINIMUM))):  # all rows have one length
            return self.scaled(1 / self.diagonal(RowSizes(np.zeros(1), 0.0)).item())
        normalizer = Factor("normalizer", inner=self)
        return Formula(tuple(Term(weight, (*own, normalizer)) for weight, own in self.terms))

    def diagonal(self, sizes: RowSizes) -> np.ndarray:
        """Its value between each row and itself."""
        with np.errstate(over="ignore", invalid="ignore"):
            terms = (w * math.prod(each.diagonal(sizes) for each in of) for w, of in self.terms)
            return np.asarray(sum(terms))

    @property
    def sole_factor(self) -> Factor | None:
        """The kernel's factor, if it has only one, and that with weight 1."""
        (weight, factors), *others = self.terms
        return factors[0] if weight == 1 and len(factors) == 1 and not others else None

    def is_plain(self, name: str) -> bool:
        return (factor := self.sole_factor) is not None and factor.name == name

    def uses(self, measure: Measure) -> bool:
        return measure in [factor.form.measure for _, own in self.terms for factor in own]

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

    def largest_value(self, sizes: RowSizes) -> float:
        """A bound on |K| among the rows of these sizes."""
        if self.uses(Measure.SCALES) and self.is_semidefinite:
            return float(self.diagonal(sizes).max())
        if all(factor.form.bound is _one for factor in self.factors):
            return float(sum(weight for weight, _ in self.terms))
        most = RowSizes(sizes.squares.max(), np.max(sizes.sums))

        def bound(factor: Factor) -> float:
            return factor.diagonal(sizes).max() if factor.inner else factor.form.bound(factor, most)

        with np.errstate(over="ignore", invalid="ignore"):
            return float(sum(weight * math.prod(map(bound, own)) for weight, own in self.terms))


LINEAR = Formula.of("linear")


class Expandable:
    """A kernel object, as the layers below `kernels` know it, through the functions below.

    It is *compiled* if it has a formula. If not, Python computes it *blockwise*.
    """

    def _is_compiled(self) -> bool:
        raise NotImplementedError

    def _formula(self) -> Formula:
        """Check the parameters and expand a compiled kernel."""
        raise NotImplementedError

    def _is_semidefinite(self) -> bool:
        """Whether every Gram matrix is known to be."""
        raise NotImplementedError

    def _rows(self, X: Any) -> Any:
        """X as a blockwise kernel takes it."""
        raise NotImplementedError

    def _blocks(self, X: Any, Z: Any) -> Blocks:
        """Those of K(X, Z), for what `_rows` gave."""
        raise NotImplementedError

    def _snapshot(self) -> Self:
        """A copy that later calls of `set_params` do not reach."""
        raise NotImplementedError


def is_compiled(kernel: object) -> TypeGuard[Expandable]:
    return isinstance(kernel, Expandable) and kernel._is_compiled()


def is_blockwise(kernel: object) -> TypeGuard[Expandable]:
    return isinstance(kernel, Expandable) and not kernel._is_compiled()


def formula_of(kernel: Expandable) -> Formula:
    """A compiled kernel as backends take it. Its parameters are checked on the way."""
    return kernel._formula()


def is_known_semidefinite(kernel: Expandable) -> bool:
    return kernel._is_semidefinite()


def rows_for(kernel: Expandable, X: Any) -> Any:
    return kernel._rows(X)


def blocks_of(kernel: Expandable, X: Any, Z: Any) -> Blocks:
    return kernel._blocks(X, Z)


def snapshot_of(kernel: Expandable) -> Expandable:
    return kernel._snapshot()
