"""A card that is only pretended, so that the CPU no longer hides mistakes of placement.

Inside `PretendCard`, PyTorch seems to have the device. Tensors that are sent there are CPU tensors
with a mark. Any operation that mixes them with the host's arrays fails, unless it is a plain copy;
so does reading one as an array. It counts what would cost time on a real card.
"""

import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from widemargin.solvers.kernel.rounds import Rounds

# They return a number to Python, or a tensor whose shape depends on the values.
WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
WAITING |= {"nonzero", "unique", "masked_select", "coalesce", "to_sparse", "to_sparse_coo"}
READING = {"numpy", "__array__", "__dlpack__"}
MAPPED_BYTES = 2**20  # from about here, the system's allocator gives freed memory back


class MisplacedError(AssertionError):
    pass


def is_marked(tensor):
    return getattr(tensor, "is_on_card", False)


def is_in_use(storage):
    return torch._C._storage_Use_Count(storage._cdata) > 1


class PretendCard(TorchFunctionMode):
    """`name` is "cuda", "mps", which has no float64, or any other that PyTorch can spell.

    Attributes
    ----------
    waits : how often the host had to wait for the card. A copy in either direction is such.
    bytes_up, bytes_down : those copied.
    seconds : inside tensor operations, and these checks. Freeing the card's memory is such an
        operation: the host does it at once on a real card, and here unmaps page after page.
    largest : the bytes of the largest new tensor. Beyond `most_bytes`, the card's memory is full.
    """

    def __init__(self, name="cuda", most_bytes=np.inf):
        super().__init__()
        self.place, self.most_bytes = torch.device(name), most_bytes
        self.waits = self.bytes_up = self.bytes_down = self.largest = 0
        self.seconds, self._storages = 0.0, []

    def __enter__(self):
        self._patches, autocast = ExitStack(), torch.autocast
        for owner, name, stand_in in [
            (torch.backends.cuda, "is_built", lambda: True),
            (torch.cuda, "device_count", lambda: 2),
            (torch.backends.mps, "is_available", lambda: True),
            (torch, "autocast", lambda _, **options: autocast("cpu", **options)),
        ]:
            self._patches.enter_context(mock.patch.object(owner, name, stand_in))
        return super().__enter__()

    def __exit__(self, *exception):
        self._patches.close()
        self._storages.clear()
        return super().__exit__(*exception)

    def __torch_function__(self, function, types, arguments=(), options=None):
        started = time.perf_counter()
        try:
            self._storages = list(filter(is_in_use, self._storages))
            return self._call(function, arguments, dict(options or {}))
        finally:
            self.seconds += time.perf_counter() - started

    def _is_card(self, device):
        device = torch.device(device)
        if device.type != "cpu" and device != self.place:
            raise MisplacedError(f"{device} is not the card that was asked for, {self.place}")
        return device.type != "cpu"

    def _call(self, function, arguments, options):
        name, first = function.__name__, arguments[0] if arguments else None
        if name == "__get__" and function.__self__.__name__ == "device" and is_marked(first):
            return self.place
        if name == "cpu":
            return self._copied(first, to_card=False)
        if name == "to" and isinstance(arguments[1], torch.device | str):
            return self._copied(first, self._is_card(arguments[1]))
        if name == "copy_":
            self._count(arguments[1], is_marked(first))
            return function(*arguments, **options)
        leaves = tree_leaves((arguments, options))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        is_there = any(map(is_marked, tensors))
        if options.get("device") is not None:
            is_there, options["device"] = self._is_card(options["device"]), "cpu"
        if is_there:
            self._check(name, leaves, tensors, options)
        result = function(*arguments, **options)
        for tensor in tree_leaves(result) if is_there else ():
            if isinstance(tensor, torch.Tensor) and not is_marked(tensor):
                self._mark(tensor, is_new=not tensor._is_view() and name != "detach")
        return result

    def _check(self, name, leaves, tensors, options):
        has_arrays = any(isinstance(each, np.ndarray) for each in leaves)
        if name in READING or has_arrays or not all(map(is_marked, tensors)):
            raise MisplacedError(f"{name} mixes the host's arrays with the card's")
        is_masked = "etitem__" in name and any(each.dtype == torch.bool for each in tensors[1:])
        is_unsized = name == "repeat_interleave" and "output_size" not in options
        self.waits += name in WAITING or is_masked or is_unsized

    def _mark(self, tensor, is_new=True):
        if tensor.dtype == torch.float64 and self.place.type == "mps":
            raise MisplacedError("this card has no float64")
        if is_new and tensor.layout == torch.strided:
            self.largest = max(self.largest, tensor.nbytes)
            if tensor.nbytes > self.most_bytes:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            if tensor.nbytes > MAPPED_BYTES:
                self._storages.append(tensor.untyped_storage())
        tensor.is_on_card = True
        return tensor

    def _count(self, tensor, to_card):
        if is_marked(tensor) != to_card:
            size = tensor.nbytes if tensor.layout == torch.strided else 0
            self.waits += 1
            self.bytes_up += size * to_card
            self.bytes_down += size * (not to_card)

    def _copied(self, tensor, to_card):
        if is_marked(tensor) == to_card:
            return tensor
        self._count(tensor, to_card)
        return self._mark(tensor.clone()) if to_card else tensor.clone()


class Round(NamedTuple):
    waits: int
    bytes: int


@contextmanager
def count_rounds(card):
    """Gives a list, to which each of the solver's rounds adds what it asked of the card."""
    rounds, run = [], Rounds.run

    def counted(*arguments):
        before = None
        for violations in run(*arguments):
            now = np.array([card.waits, card.bytes_up + card.bytes_down])
            if before is not None:
                rounds.append(Round(*(now - before).tolist()))
            before = now
            yield violations

    with mock.patch.object(Rounds, "run", counted):
        yield rounds
