"""The rows of one sheet of an xlsx workbook."""

import io
import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

from widemargin.errors import listing, warn
from widemargin.io.files import PathLike, open_input
from widemargin.io.table_layout import Row
from widemargin.table.cells import Percentage
from widemargin.table.spelling import find_name


class _Unusable(ValueError):
    """A workbook that is not damaged, and yet does not hold what is needed."""


def sheet_rows(path: PathLike, sheet: str | None) -> Iterator[Row]:
    with open_input(path) as file:
        data = file.read()
    try:
        book = _workbook(data, values=True)
        title = _title(path, book, sheet)
        formulas = None
        for number, cells in enumerate(_cells(book, title), 1):
            # A formula that was never calculated looks just like an empty cell with a style.
            if any(c.value is None and c.data_type == "n" and hasattr(c, "row") for c in cells):
                formulas = formulas or enumerate(_cells(_workbook(data, values=False), title), 1)
                written = next(row for place, row in formulas if place == number)
                for cell, source in zip(cells, written, strict=True):
                    if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                        raise _Unusable(
                            f"{path}, cell {cell.coordinate} has a formula with no stored value. "
                            "Open the workbook in a spreadsheet program, and save it again."
                        )
            yield number, tuple(map(_value, cells))
    except _Unusable:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise ValueError(f"{path} cannot be read as xlsx: {error}.") from None


def _workbook(data: bytes, values: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)


def _title(path: PathLike, book: Any, sheet: str | None) -> str:
    titles = [page.title for page in book.worksheets]
    if sheet is not None:
        if (title := find_name(sheet, titles)) is None:
            raise _Unusable(f"{path} has no sheet {sheet!r}. It has {listing(titles)}.")
        return title
    visible = [title for title in titles if book[title].sheet_state == "visible"] or titles
    if len(visible) > 1:
        warn(f"{path} has the sheets {listing(visible)}: the first is read. --sheet picks another.")
    return visible[0]


def _cells(book: Any, title: str) -> Iterator[tuple[Any, ...]]:
    book[title].reset_dimensions()  # some programs write wrong ones
    return book[title].iter_rows()


def _value(cell: Any) -> Any:
    is_number = type(cell.value) in (int, float)
    return Percentage(cell.value) if is_number and _is_percent(cell.number_format) else cell.value


@cache
def _is_percent(number_format: str) -> bool:
    """A sign that is quoted or escaped is only shown, and multiplies nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)
