"""The one place that chooses a backend, from the kind of X and from `device`."""

import re
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from widemargin.arrays import DeviceRows, Matrix
from widemargin.backends.base import NO_CACHE, CacheHints, KernelOperator
from widemargin.backends.cpu.operator import CpuOperator
from widemargin.backends.function import FunctionGram, FunctionOperator
from widemargin.backends.stored import StoredOperator
from widemargin.formula import Formula
from widemargin.native.threads import Threads
from widemargin.problems.training_set import TrainingSet, entry_variance

if TYPE_CHECKING:
    from widemargin.backends.dask.rows import ClusterRows
    from widemargin.backends.torch.device import Device

DEVICE_NAMES = r"cpu|cuda(:(0|[1-9][0-9]?))?|mps|torch:cpu"

TrainingRows: TypeAlias = "Matrix | DeviceRows | ClusterRows"


def check_device_name(device: object) -> None:
    """Only its spelling, since a saved model must open where its device is absent."""
    if not (isinstance(device, str) and (device == "cpu" or re.fullmatch(DEVICE_NAMES, device))):
        raise ValueError(
            "device must be 'cpu', 'cuda', a card's number as in 'cuda:1', 'mps' or 'torch:cpu', "
            f"as a string; got {device!r}."
        )


def open_device(name: str) -> "Device":
    """Any but "cpu". Where it is absent, `ValueError` names the cause and the remedy."""
    check_device_name(name)
    try:
        from widemargin.backends.torch.device import Device
    except ImportError as error:
        raise ValueError(
            f"device={name!r} needs PyTorch, which cannot be imported ({error}). Install it, as "
            "widemargin's extra 'gpu' does, or use device='cpu'."
        ) from error
    return Device(name)


def device_rows(device: str, X: Any) -> DeviceRows:
    """From a tensor, or a matrix in normal form."""
    opened = open_device(device)
    from widemargin.backends.torch.rows import tensor_rows

    return tensor_rows(opened, X)


def kernel_operator(
    formula: Formula | None,
    X: "TrainingRows | FunctionGram",
    order: np.ndarray,
    threads: Threads,
    *,
    centred: bool = False,
    cache: CacheHints = NO_CACHE,
) -> KernelOperator:
    """The kernel matrix of X[order]. Without a formula, X is the kernel matrix of all rows.

    `centred` allows a shift of the rows even though it changes the kernel.
    """
    if isinstance(X, FunctionGram):
        return FunctionOperator(X, order, threads, cache)
    if formula is None:
        return StoredOperator(np.asarray(X), order, threads)
    if isinstance(X, Matrix):
        return CpuOperator(formula, X, order, threads, centred, cache)
    if isinstance(X, DeviceRows):
        from widemargin.backends.torch.operator import TorchOperator

        return TorchOperator(formula, X, order, threads, centred, cache.budget)  # type: ignore[arg-type]
    from widemargin.backends.dask.operator import DaskOperator

    return DaskOperator(formula, X, order, threads, centred, cache)


def training_set_of(
    X: "TrainingRows | None", labels: np.ndarray, weights: np.ndarray, threads: Threads | None
) -> TrainingSet:
    """X is None where rows have no features, as under a precomputed kernel."""
    if isinstance(X, Matrix | DeviceRows | None):
        return TrainingSet.of(X, labels, weights, threads)
    return X.training_set(labels, weights)


def entry_variance_of(X: TrainingRows, training: TrainingSet, threads: Threads | None) -> float:
    if isinstance(X, Matrix | DeviceRows):
        return entry_variance(X, training.rows, training.weights, threads)
    return X.entry_variance(training)
