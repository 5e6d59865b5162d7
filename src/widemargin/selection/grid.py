"""Which cells a search visits: the user's lists, or coarse then fine around the data's scale."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis

from widemargin.arguments import check_number
from widemargin.arrays import DeviceRows, is_sparse, take
from widemargin.formula import LINEAR, blocks_of, is_blockwise
from widemargin.kernels.gram import gram_matrix
from widemargin.selection.path import KernelTask, Settings
from widemargin.selection.study import Study
from widemargin.svm.kernel_choice import is_function, is_precomputed

HAVE_GAMMA = ("rbf", "poly", "sigmoid")
COARSE_STEP = 4.0
FINE_STEPS = (2.0, math.sqrt(2))
MOST_WIDENINGS = 5  # of each end of each axis
SAMPLE_ROWS = 128

Judge = Callable[[list[Settings]], tuple[Settings, float]]  # the best of some cells, and its score


@dataclass
class Axis:
    values: list[Any]
    is_open: bool = False  # whether the search may add values


def listed(name: str, values: Any, above: bool = False, whole: bool = False) -> Axis:
    """The values that the user gave for one parameter."""
    if isinstance(values, str | dict | set) or np.ndim(values) != 1:
        raise TypeError(f"The {name!r} parameter must be a list of numbers. Got {values!r}.")
    if not len(values):
        raise ValueError(f"{name} is empty, so there is nothing to search. Give values, or None.")
    for value in values:
        if isinstance(value, str) and name == "gammas":
            raise TypeError(
                f"The 'gammas' parameter must be numbers. For {value!r}, give the `gamma_` of a "
                "model fitted with it; or give None, to search around the data's own scale."
            )
        check_number(name, value, 0, above=above, whole=whole)
    return Axis([int(value) if whole else float(value) for value in values])


def natural_gamma(study: Study) -> float:
    """1 over the rows' mean squared length: about their mean for the RBF, else about 0."""
    rows, weights = study.training.rows, study.row_weights
    if isinstance(study.X, DeviceRows):
        means, variances = study.X.column_moments(rows, weights)
    elif is_sparse(X := study.X[rows]):
        means, variances = mean_variance_axis(X, 0, weights)
    else:
        means = np.average(X, axis=0, weights=weights)
        variances = np.average(np.square(X - means), axis=0, weights=weights)
    spread = variances.sum() + (0 if study.model.kernel == "rbf" else np.square(means).sum())
    return 1 / _power_of_two(spread)


def gamma_axis(study: Study) -> Axis:
    model, centre = study.model, natural_gamma(study)
    if model.kernel == "poly" and model.coef0 == 0:  # then gamma only rescales C
        return Axis([centre])
    return _around(centre, range(-3, 2 if model.kernel == "rbf" else 1))


def c_axis(study: Study) -> Axis:
    """C has the unit of the targets over that of the kernel."""
    training, target_spread = study.training, 1.0
    if study.classes is None:
        mean = np.average(training.labels, weights=training.weights)
        target_spread = np.average(np.square(training.labels - mean), weights=training.weights)
    centre = _power_of_two(math.sqrt(target_spread)) / _power_of_two(_kernel_spread(study))
    return _around(centre / _power_of_two(study.row_weights.mean()), range(-1, 5))


def _kernel_spread(study: Study) -> float:
    """The variance of the rows in feature space, from a sample."""
    kernel, rows = study.model.kernel, study.training.rows
    rows = rows[:: len(rows) // SAMPLE_ROWS + 1]
    if is_blockwise(kernel):
        sample, places = take(study.X, rows), np.arange(len(rows))
        gram = blocks_of(kernel, sample, sample)(places, places)
    elif kernel in HAVE_GAMMA or is_function(kernel):
        return 1.0
    elif is_precomputed(kernel):
        gram = study.X[np.ix_(rows, rows)]
    elif kernel == "linear":
        sample = study.X[rows]
        gram = gram_matrix(LINEAR, sample - sample[0 * rows])
    else:
        gram = kernel(study.X[rows])
    return float(gram.diagonal().mean() - gram.mean())


def _power_of_two(size: float) -> float:
    return 2.0 ** round(math.log2(size)) if 1e-290 < size < 1e290 else 1.0


def _around(centre: float, steps: range) -> Axis:
    return Axis([centre * COARSE_STEP**step for step in steps], is_open=True)


def cells_of(axes: dict[str, Axis]) -> list[Settings]:
    """In the order of scikit-learn's `ParameterGrid`."""
    names = sorted(axes)
    lists = (axes[name].values for name in names)
    return [dict(zip(names, values, strict=True)) for values in product(*lists)]


def rounds(axes: dict[str, Axis], best_of: Judge) -> Iterator[list[Settings]]:
    """The cells to visit, round after round. `best_of` judges cells of earlier rounds."""
    for cells in coarse_rounds(axes, best_of):
        yield cells
    for step in FINE_STEPS if any(axis.is_open for axis in axes.values()) else ():
        near = {
            name: Axis(_neighbours(value, step) if axes[name].is_open else [value])
            for name, value in best_of(cells)[0].items()
        }
        cells = cells_of(near)
        yield cells


def coarse_rounds(axes: dict[str, Axis], best_of: Judge) -> Iterator[list[Settings]]:
    """The grid of these axes, then wider ones while the best cell is on an open edge."""
    axes = {name: Axis(list(axis.values), axis.is_open) for name, axis in axes.items()}
    ends = {(name, end): 0 for name, axis in axes.items() if axis.is_open for end in (0, -1)}
    yield cells_of(axes)
    while ends:
        coarse = cells_of(axes)
        best, score = best_of(coarse)
        rising = [
            (name, end)
            for (name, end), count in ends.items()
            if best[name] == axes[name].values[end] and count < MOST_WIDENINGS
            # A plateau earns one more step and no others, or ties would draw the search on.
            if not count or score > best_of([c for c in coarse if c[name] != best[name]])[1]
        ]
        if not rising:
            break
        for name, end in rising:
            beyond = best[name] * (COARSE_STEP if end else 1 / COARSE_STEP)
            axes[name].values = sorted([*axes[name].values, beyond])
            ends[name, end] += 1
        yield cells_of(axes)


def _neighbours(value: float, step: float) -> list[float]:
    return [value / step, value, value * step]


def tasks_of(cells: list[Settings]) -> list[KernelTask]:
    """One for each kernel. The middle gammas come first, in case time runs out."""

    def kernel(cell: Settings) -> list[tuple[str, Any]]:
        return [(name, cell[name]) for name in ("degree", "gamma") if name in cell]

    def tube(cell: Settings) -> float:
        return cell.get("epsilon", 0.0)

    ordered = sorted(cells, key=lambda cell: (kernel(cell), tube(cell), cell["C"]))
    tasks = [
        KernelTask(dict(settings), [list(path) for _, path in groupby(group, tube)])
        for settings, group in groupby(ordered, kernel)
    ]
    from_middle = np.abs(np.arange(len(tasks)) - 0.6 * (len(tasks) - 1))
    return [tasks[index] for index in from_middle.argsort(kind="stable")]


def roughness(settings: Settings) -> tuple[float, ...]:
    """Orders models that score the same: the smoother comes first."""
    value = settings.get
    return value("degree", 0), value("C", 0), value("gamma", 0), -value("epsilon", 0)
