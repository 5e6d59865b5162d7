"""Models that take a table as it is: numbers, categories, free text and gaps."""

from widemargin.table.model import TableModel

__all__ = ["TableModel"]
