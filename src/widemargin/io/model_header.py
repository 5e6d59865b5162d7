"""The header of LIBSVM's and LIBLINEAR's model files: lines of a key and its values."""

import codecs
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from widemargin.io.files import PathLike, open_input
from widemargin.io.libsvm_text import MAX_LINE_BYTES, FormatError

_FIRST_KEYS = {"svm_type": "LIBSVM", "solver_type": "LIBLINEAR"}


@contextmanager
def open_model(path: PathLike, library: str) -> Iterator[IO[bytes]]:
    """Any fault that is found inside is said to be the file's."""
    with open_input(path) as file:
        try:
            yield file
        except FormatError as error:
            raise ValueError(str(error)) from None
        except (ValueError, OverflowError) as error:
            cause = str(error).rstrip(".")
            raise ValueError(f"{path} is not a valid {library} model: {cause:.300}.") from None


def whole_labels(labels: np.ndarray) -> np.ndarray:
    """The labels as LIBSVM's 32-bit integers."""
    values = labels.tolist()
    for label in values:
        if not isinstance(label, int | float) or label % 1 or abs(label) >= 2**31:
            raise ValueError(
                f"The class labels of LIBSVM and LIBLINEAR are 32-bit integers, and {label!r} "
                "is none. For a numeric target, use regression."
            )
    return np.array(values, np.int64)


def write_header(file: IO[bytes], header: dict[str, list[Any]], end: str) -> None:
    for key, values in header.items():
        words = (f"{value:.17g}" if type(value) is float else str(value) for value in values)
        file.write(f"{' '.join([key, *words])}\n".encode())
    file.write(f"{end}\n".encode())


class Header(dict[str, str]):
    """The text after each key, as read up to the line `end`, which is number `n_lines`."""

    def __init__(self, file: IO[bytes], keys: Collection[str], end: str) -> None:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if number == 1 and line.startswith(b"PK"):
                raise ValueError(
                    "it looks like a widemargin model, which `widemargin predict` takes"
                )
            if b"\r" in line.rstrip():
                raise ValueError(f"line {number} has a carriage return in place of a line feed")
            if len(line) > MAX_LINE_BYTES:
                raise ValueError(f"line {number} is longer than {MAX_LINE_BYTES // 2**20} MiB")
            text = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
            key, rest = [*text.split(maxsplit=1), "", ""][:2]
            if key == end and not rest:
                self.n_lines = number
                return
            if key not in keys and key in _FIRST_KEYS:
                raise ValueError(f"it is one of {_FIRST_KEYS[key]}'s")
            if key and (key not in keys or key in self):
                raise ValueError(f"line {number} has the unknown or repeated key {key!r:.40}")
            if key:
                self[key] = rest
        raise ValueError(f"it ends before the line `{end}`")

    def numbers(self, key: str, count: int, kind: Callable[[str], Any] = float) -> np.ndarray:
        words = self.get(key, "").split(maxsplit=count)
        if len(words) != count:
            found = len(words) if len(words) < count else "more"
            raise ValueError(f"`{key}` should have {count:,} values, and has {found}")
        numbers = np.array(list(map(kind, words)), np.float64 if kind is float else np.int64)
        if not np.isfinite(numbers).all():
            raise ValueError(f"`{key}` holds NaN or infinity")
        return numbers

    def labels(self, count: int) -> np.ndarray:
        if len(set(labels := self.numbers("label", count, int))) != count:
            raise ValueError("`label` repeats a class")
        return labels

    def choice(self, key: str, choices: tuple[str, ...]) -> int:
        if (word := self.get(key, "").strip()) not in choices:
            raise ValueError(f"`{key}` is {word!r:.40}, and not one of {', '.join(choices)}")
        return choices.index(word)
