"""LIBSVM's text format for data, read and written a block at a time."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import check_choice, check_number
from widemargin.arrays import Matrix
from widemargin.io import libsvm_lines as lines
from widemargin.io.decimals import MAX_NUMBER_BYTES
from widemargin.io.files import PathLike, open_input, open_output
from widemargin.io.libsvm_lines import MAX_INDEX
from widemargin.validation import as_rows, check_targets

MAX_LINE_BYTES = 64 * 2**20
BLOCK_BYTES = 2**20
BLOCK_ENTRIES = 2**18

_CAUSES = {
    lines.BAD_LABEL: "is no label: expected a finite number",
    lines.FEW_LABELS: "comes where a label should",
    lines.BAD_PAIR: "is not of the form index:value",
    lines.BAD_VALUE: "has no finite number after its colon",
    lines.LARGE_INDEX: "has an index above the limit of {highest:,}",
    lines.LOW_INDEX: "has index 0, but the features are numbered from 1",
    lines.DISORDER: "repeats an index or is out of order: indices must increase along a line",
}
_TOKEN = re.compile(rb"\s*(\S{0,60})")
_STARTS_WITH_PAIR = re.compile(rb"[ \t]*\d+:")
_FIRST_ROW = re.compile(rb"(?:^|(?<=[\r\n]))[ \t]*+[^#\s]")


class FormatError(ValueError):
    """A line of a text file that cannot be read."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class LibsvmRows:
    """Rows as the file has them: column j of `X` is index j, and zeros that it spells out stay."""

    X: sp.csr_matrix
    labels: np.ndarray  # rows x labels to a line

    @property
    def y(self) -> np.ndarray | None:
        return self.labels[:, 0] if self.labels.shape[1] else None

    @property
    def index_base(self) -> int:
        return int(self.X.indices.min(initial=1))

    def features(self, index_base: int, n_features: int | None = None) -> sp.csr_matrix:
        """The matrix whose first column is index `index_base`, cut or padded to `n_features`."""
        X = self.X
        width = max(X.shape[1] - index_base, n_features or 1)
        X = sp.csr_matrix((X.data, X.indices - index_base, X.indptr), shape=(X.shape[0], width))
        return X if n_features in (None, width) else X[:, :n_features]


def read_libsvm(
    path: PathLike, *, n_features: int | None = None, index_base: int | None = None
) -> tuple[Matrix, np.ndarray | None]:
    """Read data in LIBSVM's text format, whose lines are `label index:value index:value ...`.

    Indices must rise along a line. Blank lines, `#` comments and `qid:` are passed over. For a test
    file, give both `n_features` and `index_base`, so that its columns match the training file's.

    Parameters
    ----------
    path : str or PathLike
        The file. It is unpacked if its name ends in .gz, .bz2 or .xz.
    n_features : int or None, default=None
        The number of columns of X. None goes by the highest index in the file. An index beyond
        the last column is an error.
    index_base : {None, 0, 1}, default=None
        The index of the first column. None is 1, or 0 if the file uses index 0.

    Returns
    -------
    X : csr_matrix of shape (rows, features)
        The rows, in float64.
    y : ndarray of shape (rows,) or None
        The labels, in float64. None if the lines have none.

    Raises
    ------
    ValueError
        If the file has no rows, or a line cannot be read. The message names that line.

    Examples
    --------
    >>> from widemargin.io import read_libsvm
    >>> with open("data.txt", "w") as file:
    ...     print("+1 1:0.5 3:2", file=file)
    ...     print("-1 2:1", file=file)
    >>> X, y = read_libsvm("data.txt")
    >>> X.toarray()
    array([[0.5, 0. , 2. ],
           [0. , 1. , 0. ]])
    >>> y
    array([ 1., -1.])
    """
    check_choice("index_base", index_base, (None, 0, 1))
    highest = MAX_INDEX
    if n_features is not None:
        check_number("n_features", n_features, 1, MAX_INDEX, whole=True)
        highest = n_features - (index_base == 0)
    rows = read_rows(path, lowest=index_base or 0, highest=highest)
    base = rows.index_base if index_base is None else index_base
    if n_features is not None and rows.X.shape[1] - base > n_features:
        raise ValueError(f"{path} has indices 0 to {n_features}, which is more than n_features.")
    return rows.features(base, n_features), rows.y


def read_rows(path: PathLike, *, lowest: int = 0, highest: int = MAX_INDEX) -> LibsvmRows:
    return join_rows(stream_rows(path, lowest=lowest, highest=highest))


def stream_rows(
    path: PathLike, *, lowest: int = 0, highest: int = MAX_INDEX
) -> Iterator[LibsvmRows]:
    """The rows of a data file in blocks, of which there is at least one."""
    empty = True
    with open_input(path) as file:
        for rows in parse_stream(file, str(path), lowest=lowest, highest=highest):
            empty = False
            yield rows
    if empty:
        raise ValueError(f"{path} has no rows.")


def join_rows(blocks: Iterable[LibsvmRows]) -> LibsvmRows:
    """One block from at least one. The arrays grow in place, so the data is never held twice."""
    data, indices, row_ends = np.empty(0), np.empty(0, np.int32), [np.zeros(1, np.int64)]
    labels, width, size = [], 1, 0
    for block in blocks:
        start, size = size, size + len(block.X.data)
        for whole, part in ((data, block.X.data), (indices, block.X.indices)):
            if size > len(whole):
                whole.resize(size + size // 4, refcheck=False)
            whole[start:size] = part
        row_ends.append(block.X.indptr[1:].astype(np.int64) + start)
        labels.append(block.labels)
        width = max(width, block.X.shape[1])
    data.resize(size, refcheck=False)
    indices.resize(size, refcheck=False)
    indptr = np.concatenate(row_ends)
    X = sp.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, width))
    return LibsvmRows(X, np.concatenate(labels))


def parse_stream(
    file: IO[bytes],
    name: str,
    *,
    n_labels: int | None = None,
    first_line: int = 1,
    lowest: int = 0,
    highest: int = MAX_INDEX,
) -> Iterator[LibsvmRows]:
    """Blocks of rows. Without `n_labels`, the first row decides whether all have a label."""
    for text, line in _whole_lines(file, name, first_line):
        if n_labels is None:
            if not (first_row := _FIRST_ROW.search(text)):
                continue
            n_labels = 0 if _STARTS_WITH_PAIR.match(text, first_row.start()) else 1
        rows = _parse_block(text, name, line, n_labels, lowest, highest)
        if len(rows.labels):
            yield rows


def _whole_lines(file: IO[bytes], name: str, line: int) -> Iterator[tuple[bytes, int]]:
    """Blocks that end in a line break, each with the number of its first line."""
    text = file.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
    while more := file.read(max(BLOCK_BYTES, min(len(text), MAX_LINE_BYTES + 2 - len(text)))):
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1  # never between CR and LF
        if end:
            block = text[:end]
            yield block, line
            line += _count_lines(block)
        text = text[end:] + more
        if len(text) > MAX_LINE_BYTES and not any(
            text.find(mark, 0, MAX_LINE_BYTES + 1) >= 0 for mark in (b"\n", b"\r")
        ):
            limit = f"{MAX_LINE_BYTES // 2**20} MiB"
            raise FormatError(f"{name}, line {line} is longer than the limit of {limit}.", line)
    yield text + b"\n", line


def _count_lines(text: bytes) -> int:
    lone_returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return _count(text, b"\n") + lone_returns


def _count(text: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))  # beats bytes.count


def _parse_block(
    text: bytes, name: str, first_line: int, n_labels: int, lowest: int, highest: int
) -> LibsvmRows:
    def fault_at(place: int, fault: int) -> FormatError:
        line = first_line + _count_lines(text[:place])
        token = _TOKEN.findall(text, place, place + 200)[0].decode(errors="replace")
        cause = _CAUSES[fault].format(highest=highest)
        if b"\0" in text[place : place + 60]:
            cause = "is not plain text: the file may be binary, compressed or in UTF-16"
        return FormatError(f"{name}, line {line}: {token!r} {cause}.", line)

    # The compiled loop checks no bounds. Each pair has a colon, and each token takes two bytes.
    most_values, most_rows = _count(text, b":"), _count_lines(text)
    most_labels = min(most_rows * n_labels, len(text) // 2)
    labels, values = np.empty(most_labels), np.empty(most_values)
    indices, row_ends = np.empty(most_values, np.int32), np.zeros(most_rows + 1, np.int32)
    unsure = np.empty((most_labels + most_values, 3), np.int32)
    limits = int(n_labels), int(lowest), int(highest)
    n_rows, n_unsure, fault, place = lines.parse_lines(
        np.frombuffer(text, np.uint8), *limits, labels, indices, values, row_ends, unsure
    )
    for start, end, slot in unsure[:n_unsure].tolist():
        number = float(text[start:end])
        if math.isinf(number) and slot < 0:
            raise fault_at(start, lines.BAD_LABEL)
        if math.isinf(number):
            raise fault_at(len(text[:start].rstrip()[:-1].rstrip(b"0123456789")), lines.BAD_VALUE)
        (labels if slot < 0 else values)[max(slot, ~slot)] = number
    if fault:
        raise fault_at(place, fault)
    size = row_ends[n_rows]
    shape = n_rows, int(indices[:size].max(initial=0)) + 1
    X = sp.csr_matrix((values[:size], indices[:size], row_ends[: n_rows + 1]), shape=shape)
    return LibsvmRows(X, labels[: n_rows * n_labels].reshape(n_rows, n_labels))


def write_libsvm(X: Any, y: Any, path: PathLike, *, index_base: int = 1) -> None:
    """Write data in LIBSVM's text format, with digits that read back exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, features)
        The rows. Zeros are left out of the file, except those that a sparse matrix stores.
    y : array-like of shape (rows,)
        The label or target of each row, which must be a number.
    path : str or PathLike
        The file, which appears whole or not at all. It is compressed if its name ends in .gz, .bz2
        or .xz.
    index_base : {1, 0}, default=1
        The index of the first column.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin.io import write_libsvm
    >>> write_libsvm([[0.5, 0, 2], [0, 1, 0]], [1, -1], "data.txt")
    >>> Path("data.txt").read_text().splitlines()
    ['1 1:0.5 3:2', '-1 2:1']
    """
    check_choice("index_base", index_base, (0, 1))
    X = as_rows(X)
    if y is None or np.asarray(y).dtype.kind in "US":
        raise ValueError("LIBSVM text needs a number as the label of each row.")
    labels = check_targets(None, y, X.shape[0])
    with open_output(path) as file:
        write_rows(file, X, labels[:, None], index_base)


def write_rows(file: IO[bytes], X: Matrix, labels: np.ndarray, index_base: int) -> None:
    """Write X, which is in normal form, with the finite `labels` before each row."""
    if X.shape[1] - 1 + index_base > MAX_INDEX:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_INDEX:,}.")
    entries = X.size + labels.size
    step = max(1, BLOCK_ENTRIES * len(labels) // max(entries, 1))
    for start in range(0, len(labels), step):
        block = sp.csr_matrix(X[start : start + step])
        leading = np.array(labels[start : start + step], np.float64, order="C")
        text = np.empty((block.nnz + leading.size) * (MAX_NUMBER_BYTES + 12), np.uint8)
        indices, row_ends = block.indices.astype(np.int64), block.indptr.astype(np.int64)
        length = lines.format_lines(text, leading, indices + index_base, block.data, row_ends)
        file.write(text[:length].tobytes())
