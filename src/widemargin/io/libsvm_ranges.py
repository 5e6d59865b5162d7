"""The range file of LIBSVM's svm-scale."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from widemargin.io.files import PathLike, open_input, open_output
from widemargin.io.libsvm_lines import MAX_INDEX

_LONGEST_LINE = 1_000


@dataclass
class Ranges:
    """Feature `indices[i]` is mapped from `spans[i]`, its minimum and maximum, to `bounds`."""

    bounds: tuple[float, ...]
    indices: np.ndarray
    spans: np.ndarray
    target_bounds: tuple[float, ...] | None = None
    target_span: tuple[float, ...] | None = None


def write_ranges(ranges: Ranges, path: PathLike) -> None:
    def line(numbers: tuple[float, ...]) -> str:
        return " ".join(f"{number:.17g}" for number in numbers)

    lines = ["x", line(ranges.bounds)]
    if ranges.target_bounds and ranges.target_span:
        lines = ["y", line(ranges.target_bounds), line(ranges.target_span), *lines]
    for index, span in zip(ranges.indices.tolist(), ranges.spans.tolist(), strict=True):
        if index > 0:
            lines.append(f"{index} {line(span)}")
    with open_output(path) as file:
        file.write("".join(f"{text}\n" for text in lines).encode())


def read_ranges(path: PathLike) -> Ranges:
    lines = _filled_lines(path)

    def numbers(numbered: tuple[int, list[str]] | None, what: str) -> tuple[float, ...]:
        if numbered is None:
            raise ValueError(f"The range file {path} ends before `{what}`.")
        line, words = numbered
        try:
            values = tuple(map(float, words))
        except ValueError:
            values = ()
        fits = len(values) == len(what.split()) and all(map(math.isfinite, values))
        if not fits or values[-2] > values[-1]:
            raise ValueError(f"{path}, line {line}: {' '.join(words)!r:.80} is not `{what}`.")
        return values

    target_bounds = target_span = None
    _, mark = next(lines, (0, []))
    if mark == ["y"]:
        target_bounds = numbers(next(lines, None), "lower upper")
        target_span = numbers(next(lines, None), "minimum maximum")
        _, mark = next(lines, (0, []))
    if mark != ["x"]:
        raise ValueError(f"{path} is not a range file: it has no line `x` where one is due.")
    bounds = numbers(next(lines, None), "lower upper")
    spans: dict[int, list[float]] = {}
    for numbered in lines:
        index, *span = numbers(numbered, "index minimum maximum")
        if index % 1 or not 0 <= index <= MAX_INDEX or index in spans:
            raise ValueError(
                f"{path}, line {numbered[0]}: the index {numbered[1][0]} is repeated, or is no "
                f"whole number up to the limit of {MAX_INDEX:,}."
            )
        spans[int(index)] = span
    indices = sorted(spans)
    table = np.array([spans[index] for index in indices], np.float64).reshape(-1, 2)
    return Ranges(bounds, np.array(indices, np.int64), table, target_bounds, target_span)


def _filled_lines(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    with open_input(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "replace")
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"{path} is not a range file: line {number} is too long.")
            if words := line.partition("#")[0].split():
                yield number, words
