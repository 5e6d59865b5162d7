"""The kernel matrix of rows on a device, in one precision, a tile at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from widemargin.backends.cpu.encoding import (
    EXPANSION_LIMIT,
    check_not_negative,
    check_squares,
    reach,
)
from widemargin.backends.torch.device import Device
from widemargin.backends.torch.layouts import Layout, SparseLayout, SpreadLayout, Term, layout_of
from widemargin.backends.torch.rows import TensorRows
from widemargin.backends.torch.tiles import Band, Tiling
from widemargin.formula import (
    Factor,
    Formula,
    Measure,
    Profile,
    RowSizes,
    inverse_roots,
    matern_coefficients,
)

COPIES = 4  # of a tile, that computing it holds at once
FEWEST_ENTRIES, MOST_ENTRIES = 2**14, 2**27  # of a tile
MOST_WORK = 1e11  # multiplications in a tile, which cannot be interrupted
LEAST_EXPONENT = {torch.float32: -60, torch.float64: -300}  # denormal numbers are slow

_TERMS: dict[Measure, Term] = {
    Measure.SQUARED: lambda x, z: (x - z).square_(),
    Measure.ABSOLUTE: lambda x, z: (x - z).abs_(),
    Measure.CHI: lambda x, z: (x - z).square_().div_((x + z).clamp_(torch.finfo(x.dtype).tiny)),
    Measure.MINIMUM: lambda x, z: torch.minimum(x, z),
}


class Tile(NamedTuple):
    targets: Band
    sources: Band
    source_span: slice  # within each job
    values: Tensor  # [job, target, source]
    work: float  # in multiplications


@dataclass(frozen=True)
class DeviceMatrix:
    """K among the layout's rows.

    Attributes
    ----------
    sizes : those of the rows, on the host.
    norms, scales : each row's ‖x‖²; and its scale under each kernel that is normalised.
    by_differences : whether ‖x‖² + ‖z‖² - 2 x·z would lose too many digits, as under a root.
    """

    formula: Formula
    layout: Layout
    sizes: RowSizes
    norms: Tensor
    scales: dict[Formula, Tensor]
    by_differences: bool

    @classmethod
    def of(cls, formula: Formula, X: TensorRows, order: np.ndarray, centred: bool) -> Self:
        """That of X[order], in float64. `centred` shifts the rows even if the kernel changes."""
        check_not_negative(formula, lambda: X.size and X.values.min().item())
        layout, home = layout_of(X, order, centred or formula.ignores_shifts), X.device.exact
        norms = layout.row_sums(Tensor.square_)
        sums = home.download(layout.row_sums(Tensor.abs_)) if formula.uses(Measure.MINIMUM) else 0.0
        sizes = RowSizes(home.download(norms), sums)
        check_squares(sizes.squares)
        scales = {
            part: home.upload(inverse_roots(part.diagonal(sizes)))
            for part in formula.normalized_parts
        }
        has_cusp = any(f.form.profile is Profile.MATERN and f.degree == 1 for f in formula.factors)
        by_differences = has_cusp or reach(formula, sizes.squares.max()) > EXPANSION_LIMIT
        if by_differences and isinstance(layout, SparseLayout):
            layout = SpreadLayout.of(X.sparse(), order)
        return cls(formula, layout, sizes, norms, scales, by_differences)

    @property
    def device(self) -> Device:
        return self.layout.device

    def in_float32(self, device: Device) -> Self:
        def narrow(tensor: Tensor) -> Tensor:
            return tensor.float().to(device.place)

        scales = {part: narrow(own) for part, own in self.scales.items()}
        layout = self.layout.in_float32(device)
        return replace(self, layout=layout, norms=narrow(self.norms), scales=scales)

    def tiling(
        self,
        jobs: np.ndarray,
        targets: np.ndarray,
        sources: np.ndarray,
        extra: np.ndarray | None = None,
    ) -> Tiling:
        return Tiling(self.device, jobs, targets, sources, self.layout.lengths, extra)

    def tiles(self, tiling: Tiling, budget: float) -> Iterator[Tile]:
        """Each within `budget` bytes. All targets meet some sources before any meets the next."""
        layout, measures = self.layout, {factor.form.measure for factor in self.formula.factors}
        costs = layout.costs(any(map(self._is_termwise, measures)))
        depth = max(costs.target, costs.value)
        room = min(budget / COPIES / layout.dtype.itemsize, MOST_WORK / depth * costs.value)
        for bundle in tiling.bundles(min(max(room, FEWEST_ENTRIES), MOST_ENTRIES), costs):
            for span, sources in tiling.sources.bands(bundle.jobs, bundle.n_sources):
                table = layout.sources(sources)
                for _, targets in tiling.targets.bands(bundle.jobs, bundle.n_targets):
                    values = self._values(targets, sources, layout.targets(targets), table)
                    yield Tile(targets, sources, span, values, values.numel() * depth)

    def _is_termwise(self, measure: Measure) -> bool:
        return measure in _TERMS and (self.by_differences or measure is not Measure.SQUARED)

    def _values(self, targets: Band, sources: Band, rows: Any, table: Tensor) -> Tensor:
        def paired(join: Callable[[Tensor, Tensor], Tensor], of_rows: Tensor) -> Tensor:
            return join(of_rows[targets.rows][:, :, None], of_rows[sources.rows][:, None])

        def measure(kind: Measure, inner: Formula | None) -> Tensor:
            if self._is_termwise(kind):
                return self.layout.termwise(_TERMS[kind], rows, table)
            if inner is not None:
                return paired(torch.mul, self.scales[inner])
            dots = self.layout.dots(rows, table)
            if kind is Measure.DOT:
                return dots
            if kind is Measure.SQUARED:
                torch.sub(self.norms[targets.rows][:, :, None], dots, alpha=2, out=dots)
                return dots.add_(self.norms[sources.rows][:, None])
            if kind is Measure.TANIMOTO:
                either = paired(torch.add, self.norms).sub_(dots)
                return dots.div_(either).where(either > 0, 1.0)
            raise NotImplementedError(f"The PyTorch backend lacks the {kind.value}.")

        if factor := self.formula.sole_factor:
            return _profile(factor, measure(factor.form.measure, factor.inner))
        kept = cache(lambda *key: measure(*key).clone())  # the next would take its room
        products = (
            weight * math.prod(_profile(f, kept(f.form.measure, f.inner).clone()) for f in factors)
            for weight, factors in self.formula.terms
        )
        return sum(products, start=next(products))


def _profile(factor: Factor, measures: Tensor) -> Tensor:
    """The factor's values. They take the measures' place."""
    profile, least = factor.form.profile, LEAST_EXPONENT[measures.dtype]
    if profile is Profile.DECAY:
        return measures.mul_(-factor.gamma).clamp_(least, 0).exp_()
    if profile is Profile.IDENTITY:
        return measures
    u = measures.mul_(factor.gamma).add_(factor.coef0)
    if profile is Profile.POWER:
        return u.pow_(factor.degree)
    if profile is Profile.TANH:
        return u.tanh_()
    if profile is Profile.MATERN:
        r, (linear, square) = u.clamp_(0, least**2).sqrt_(), matern_coefficients(factor.degree)
        return (r * square).add_(linear).mul_(r).add_(1).mul_(r.neg().exp_())
    raise NotImplementedError(f"The PyTorch backend lacks the profile {profile.value}.")
