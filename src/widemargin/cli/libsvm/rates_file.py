"""The output file of `grid.py`: a line such as `log2c=5 log2g=-7 rate=83.3` for each cell."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from widemargin.io.files import replacing

AXES = ("log2c", "log2g")
LARGEST_EXPONENT = 1000
Exponents = tuple[float | None, ...]  # of C and gamma; None where that is not searched

_NUMBER = r"(-?\d+\.?\d*(?:e[-+]?\d+)?)"


def named(names: tuple[str, ...], cell: Exponents) -> dict[str, float]:
    """The exponents that are searched, under these names for the axes."""
    return {name: at for name, at in zip(names, cell, strict=True) if at is not None}


def read_rates(path: str, like: Exponents) -> dict[Exponents, float]:
    """Its cells must have the axes of the cell `like`."""
    keys, rates = [*named(AXES, like), "rate"], {}
    pattern = re.compile(r"\s+".join(f"{key}={_NUMBER}" for key in keys))
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (line := line.partition("#")[0].strip()):
                continue
            match = pattern.fullmatch(line)
            found = dict(zip(keys, map(float, match.groups()), strict=True)) if match else {}
            if (
                not 0 <= found.get("rate", -1) <= 100
                or max(map(abs, found.values())) > LARGEST_EXPONENT
            ):
                form = " ".join(f"{key}=NUMBER" for key in keys)
                raise ValueError(f"{path}, line {number}: {line!r:.60} is not `{form}`.")
            rates[tuple(map(found.get, AXES))] = found["rate"]
    return rates


class RatesFile:
    """Each rate is added at once, so that a search that is stopped can be resumed.

    Until the first, any earlier file stays as it is.
    """

    def __init__(self, path: str, appends: bool) -> None:
        self._path, self._is_begun = path, False
        earlier = Path(path).read_bytes().rstrip() if appends and os.path.isfile(path) else b""
        self._earlier = earlier and earlier + b"\n"

    def add(self, cell: Exponents, rate: float) -> None:
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            return  # a pipe cannot be put in order afterwards
        if not self._is_begun:
            self.rewrite({})
        with open(self._path, "ab") as file:
            file.write(_line(cell, rate))

    def rewrite(self, rates: Mapping[Exponents, float]) -> None:
        """With these rates in place of those that were added."""
        with replacing(self._path) as file:
            file.write(self._earlier + b"".join(_line(*each) for each in rates.items()))
        self._is_begun = True


def _line(cell: Exponents, rate: float) -> bytes:
    words = (f"{key}={value}" for key, value in (named(AXES, cell) | {"rate": rate}).items())
    return f"{' '.join(words)}\n".encode()
