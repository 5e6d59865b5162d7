"""The raw rows of a table file, each with its line number: CSV, TSV, Parquet or xlsx."""

import csv
import glob
import io
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import duckdb

from widemargin.errors import warn
from widemargin.io.files import PathLike, open_input, plain_suffix
from widemargin.io.libsvm_text import MAX_LINE_BYTES
from widemargin.table.cells import find_name, listing

NumberedRows = Iterator[tuple[int, Sequence[Any]]]

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 2_000, 1_000_000
_WIDE = 500
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


@dataclass
class Dialect:
    """What the user says about a table file. None leaves it to be found."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None


def is_parquet(path: PathLike) -> bool:
    return plain_suffix(path) in (".parquet", ".pq")


def raw_rows(path: PathLike, dialect: Dialect, names: Sequence[str]) -> NumberedRows:
    """`names` are columns that the caller expects. Parquet's header comes as the first row."""
    if is_parquet(path):
        return _parquet_rows(path)
    if plain_suffix(path) in (".xlsx", ".xlsm"):
        return _sheet_rows(path, dialect.sheet)
    if plain_suffix(path) in (".xls", ".ods"):
        raise ValueError(f"{path} is in a format that is not read: save it as .xlsx or .csv.")
    return _text_rows(path, dialect, names)


def _parquet_rows(path: PathLike) -> NumberedRows:
    query = "SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?, hive_partitioning = false)"
    try:
        with duckdb.connect(config=_OFFLINE) as database:
            result = database.execute(query, [glob.escape(os.path.abspath(path))])
            yield 0, [column[0] for column in result.description]
            batches = iter(lambda: result.fetchmany(2048), [])
            yield from enumerate(itertools.chain.from_iterable(batches), 1)
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path} cannot be read as Parquet: {cause}") from None


def _sheet_rows(path: PathLike, sheet: str | None) -> NumberedRows:
    import openpyxl

    with open_input(path) as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            titles = [page.title for page in book.worksheets]
            title = titles[0] if sheet is None else find_name(sheet, titles)
            if title is not None:
                if sheet is None and len(titles) > 1:
                    message = f"{path} has the sheets {listing(titles)}: the first is read."
                    warn(f"{message} --sheet picks another.")
                book[title].reset_dimensions()  # some programs write wrong ones
                yield from enumerate(book[title].iter_rows(values_only=True), 1)
                return
        except Exception as error:  # openpyxl has no exception of its own for a damaged file
            raise ValueError(f"{path} cannot be read as xlsx: {error}.") from None
    raise ValueError(f"{path} has no sheet {sheet!r}. It has {listing(titles)}.")


def _text_rows(path: PathLike, dialect: Dialect, names: Sequence[str]) -> NumberedRows:
    csv.field_size_limit(MAX_LINE_BYTES)
    line = 1
    with open_input(path) as file:
        lines = _lines(file, path, dialect.encoding)
        sample = _sample(lines)
        separator, quoting = _sniff(sample, dialect.separator, names)
        reader = csv.reader(
            itertools.chain(sample, lines),
            delimiter=separator,
            quoting=quoting,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"{path}, line {line}: a quote is out of place ({error}).") from None


def _lines(file: IO[bytes], path: PathLike, encoding: str | None) -> Iterator[str]:
    advice = "Give its encoding, such as --encoding cp1252 or --encoding utf-16."
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
            if "\0" in line:
                raise ValueError(f"{path}, line {number} is not plain text. {advice}")
            if len(line) > MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES // 2**20} MiB"
                raise ValueError(f"{path}, line {number} is longer than the limit of {limit}.")
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"{path} is not {encoding or 'UTF-8'} text. {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None


def _sample(lines: Iterator[str]) -> list[str]:
    """The first lines, ending outside any quotes where that is possible."""
    sample, characters, quotes = [], 0, 0
    for line in lines:
        sample.append(line)
        characters, quotes = characters + len(line), quotes + line.count('"')
        share = max(len(sample) / _SAMPLE_LINES, characters / _SAMPLE_CHARACTERS)
        if share >= 1 + quotes % 2:
            break
    return sample


def _sniff(sample: list[str], separator: str | None, names: Sequence[str]) -> tuple[str, Any]:
    """The separator and the quoting, as DuckDB finds them."""
    filled = [line for line in sample if line.strip()]
    if not filled or find_name(filled[0].strip().strip('"'), names):
        return separator or "\x1f", csv.QUOTE_MINIMAL  # a single column, which may hold commas
    separator = separator or _separator_beside_commas(filled)
    if min(line.count(separator or ",") for line in filled[-9:]) > _WIDE:  # DuckDB would be slow
        return separator or ",", csv.QUOTE_MINIMAL
    text = "".join(filled)
    options = "null_padding = true, parallel = false, comment = '', max_line_size = $size"
    arguments: dict[str, Any] = {"size": max(2**21, 4 * max(map(len, filled)))}
    if separator:
        options, arguments["separator"] = f"{options}, delim = $separator", separator
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
        Path(folder, "sample").write_bytes(text.encode(errors="replace"))
        arguments["path"] = glob.escape(os.path.join(folder, "sample"))
        query = f"SELECT Delimiter, Quote FROM sniff_csv($path, all_varchar = true, {options})"
        try:
            [(separator, quote)] = database.execute(query, arguments).fetchall()
        except duckdb.Error:
            if separator:
                return separator, csv.QUOTE_MINIMAL
            raise ValueError("The table's separator is unclear: give --separator.") from None
    quotes_are_text = '"' in text and quote != '"'
    return str(separator), csv.QUOTE_NONE if quotes_are_text else csv.QUOTE_MINIMAL


def _separator_beside_commas(lines: list[str]) -> str | None:
    """A tab or semicolon that divides nearly all lines alike. DuckDB would take decimal commas."""
    for separator in "\t;":
        counts = [line.count(separator) for line in lines]
        usual = counts[len(counts) // 2]
        start = counts.index(usual)
        is_title = all(line.count(",") < max(1, lines[start].count(",")) for line in lines[:start])
        if usual and is_title and counts[start:].count(usual) >= 0.9 * (len(counts) - start):
            return separator
    return None
