"""A table file as named columns, a block of rows at a time: CSV, TSV, Parquet or xlsx."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.errors import warn
from widemargin.io.files import PathLike, open_input, plain_suffix
from widemargin.io.table_layout import TOP_ROWS, Dialect, Layout, is_filled
from widemargin.io.table_sheet import sheet_rows
from widemargin.io.table_text import text_blocks
from widemargin.table.frames import stored_index
from widemargin.table.spelling import cell_text

Table = dict[str, Any]  # Arrow's chunked arrays; or from a sheet, arrays of objects
Blocks = Iterator[Sequence[Any]]  # the header, and then each block's columns

BLOCK_CELLS = 500_000
SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods", ".arff")

_PARQUET = (".parquet", ".pq")
_TOTALS = {"total", "totals", "grand total", "sum"}


def read_table(path: PathLike, dialect: Dialect, names: Sequence[str] = ()) -> Table:
    first, *others = stream_table(path, dialect, names)
    if not others:
        return first
    return {name: _joined([block[name] for block in (first, *others)]) for name in first}


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks])


def stream_table(
    path: PathLike, dialect: Dialect, names: Sequence[str] = (), message: str | None = None
) -> Iterator[Table]:
    """At least one block of rows, without titles and empty rows.

    `names` are the columns that the caller expects. If it needs only one, of free text, that is
    `message`, and the file may have just a message on each line.
    """
    suffix = plain_suffix(path)
    if suffix in (".xls", ".ods"):
        raise ValueError(f"{path} is in a format that is not read: save it as .xlsx or .csv.")
    if is_parquet := suffix in _PARQUET:
        blocks = _parquet_blocks(path)
    elif suffix in (".xlsx", ".xlsm"):
        blocks = _sheet_blocks(path, dialect, names)
    else:
        blocks = text_blocks(path, dialect, names, message)
    labels = distinct_names(next(blocks))
    filled = (dict(zip(labels, block, strict=True)) for block in blocks if block and len(block[0]))
    if (last := next(filled, None)) is None:
        raise ValueError(f"{path} has no rows.")
    above = None
    for block in filled:
        yield (above := last)
        last = block
    last = last if is_parquet or len(labels) == 1 else _without_totals(path, above, last)
    if len(last[labels[0]]):
        yield last


def index_columns(path: PathLike) -> list[str]:
    """Those in which pandas has stored a frame's index, in a file that has been read."""
    if plain_suffix(path) not in _PARQUET:
        return []
    from pyarrow import parquet

    with open_input(path) as file:
        return stored_index(parquet.read_schema(file))


def _parquet_blocks(path: PathLike) -> Blocks:
    from pyarrow import parquet

    with open_input(path) as file:
        try:
            source = parquet.ParquetFile(file)
            yield (header := source.schema_arrow.names)
            for batch in source.iter_batches(max(1000, BLOCK_CELLS // max(len(header), 1))):
                yield pa.table(batch).columns
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


def _sheet_blocks(path: PathLike, dialect: Dialect, names: Sequence[str]) -> Blocks:
    rows = (row for row in sheet_rows(path, dialect.sheet) if is_filled(row[1]))
    top = list(itertools.islice(rows, TOP_ROWS))
    layout = Layout(path, top, dialect.header, names)
    yield layout.header
    records = layout.records(row for row in itertools.chain(top, rows) if row[0] >= layout.start)
    while block := list(itertools.islice(records, BLOCK_CELLS // len(layout.header) + 1)):
        yield [np.fromiter(cells, object, len(cells)) for cells in zip(*block, strict=True)]
    layout.warn_of_odd_lines()


def distinct_names(header: Sequence[str], kind: str = "column") -> list[str]:
    names: dict[str, None] = {}
    for place, head in enumerate(header):
        name = head or f"{kind} {place + 1}"
        while name in names:
            name = f"{name} ({kind} {place + 1})"
        names[name] = None
    return list(names)


def _without_totals(path: PathLike, above: Table | None, last: Table) -> Table:
    """Leaves out a last row that begins with a word such as Total, unless those above have it."""
    for name in last:
        ends = (np.asarray(block[name][-TOP_ROWS:]) for block in (above, last) if block)
        *earlier, word = map(cell_text, np.concatenate(list(ends)))
        if word:
            break
    if word.casefold().rstrip(": ") not in _TOTALS or word in earlier or not earlier:
        return last
    warn(f"{path}: the last row begins with {word!r}, so it is left out as a row of totals.")
    return {name: column[:-1] for name, column in last.items()}
