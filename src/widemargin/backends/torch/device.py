"""A PyTorch device, and the only ways onto it and off it.

Every tensor is made with its type and its place, so PyTorch's defaults count for nothing.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

PROBE_SIZE = 256  # smaller products may be spared the reduced precision that large ones get


class Device:
    """By the name that `device` gives it. Raises `ValueError` if this machine has none such."""

    def __init__(self, name: str) -> None:
        self.name, self.place = name, torch.device(name.removeprefix("torch:"))
        if (reason := _why_absent(self.place)) is not None:
            raise ValueError(f"device={name!r} is not available: {reason}, or use device='cpu'.")

    @cached_property
    def exact(self) -> "Device":
        """Where float64 is computed: here, unless this device has none."""
        return Device("torch:cpu") if self.place.type == "mps" else self

    def upload(self, array: np.ndarray) -> Tensor:
        array = array if array.flags.carray else array.copy()
        return torch.from_numpy(array).to(self.place)

    def download(self, tensor: Tensor) -> np.ndarray:
        return tensor.cpu().numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return torch.arange(start, stop, device=self.place)

    def zeros(self, shape: int | tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.place)

    def wait(self) -> None:
        """Until the work that was queued is done."""
        self.zeros(1, torch.int32).item()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Inside, the user's autocast is off, and a lack of memory is a `MemoryError`."""
        try:
            with ExitStack() as settings:
                for kind in filter(torch.is_autocast_enabled, {self.place.type, "cpu"}):
                    settings.enter_context(torch.autocast(kind, enabled=False))
                yield
        except RuntimeError as error:  # only CUDA has a class of its own for it
            if not any(words in str(error) for words in ("out of memory", "allocate memory")):
                raise
            raise MemoryError(
                f"device={self.name!r} has no memory left. Lower cache_size, which sets the size "
                "of its tiles; pass the rows as float32; free other tensors; or use device='cpu'."
            ) from error

    def has_true_float32(self) -> bool:
        """Whether its matrix products keep 24 bits, as they do not under TF32 or bfloat16.

        PyTorch has several settings for that, which are the user's, so it is tried and not read.
        """
        odd = self.zeros((PROBE_SIZE, PROBE_SIZE), torch.float32) + (1 + 2**-14)
        return bool((odd @ odd).min() > PROBE_SIZE)


class Scratch:
    """Room that tile after tile reuses, as large tensors are slow to allocate and to free."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._kept: dict[tuple[str, torch.dtype], tuple[int, Tensor]] = {}  # each with its room

    def get(self, purpose: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """It holds whatever it last held, and is valid until the same purpose asks again."""
        key, size = (purpose, dtype), math.prod(shape)
        if key in self._kept and self._kept[key][0] >= size:
            return self._kept[key][1].resize_(shape)
        self._kept.pop(key, None)  # first, so that the new one may have its memory
        tensor = torch.empty(shape, dtype=dtype, device=self._device.place)
        self._kept[key] = size, tensor
        return tensor


def _why_absent(place: torch.device) -> str | None:
    """The cause and the remedy."""
    if place.type == "mps" and not torch.backends.mps.is_available():
        return "PyTorch finds no Apple GPU. Run it on Apple silicon"
    if place.type != "cuda":
        return None
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} was built without CUDA. Install a build with it"
    if not (count := torch.cuda.device_count()):
        return "PyTorch finds no CUDA card. Check the driver and CUDA_VISIBLE_DEVICES"
    if (place.index or 0) >= count:
        return f"the last card that PyTorch finds is 'cuda:{count - 1}'. Name one that exists"
    return None
