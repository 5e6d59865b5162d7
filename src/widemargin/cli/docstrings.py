"""The entries of a docstring in NumPy's style, which the command line's help quotes."""

import inspect
import re
from textwrap import dedent
from typing import NamedTuple

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?\n((?:(?: .*)?\n)*)", re.MULTILINE)


class Entry(NamedTuple):
    kind: str
    text: str


def summary(documented: object) -> str:
    """The first paragraph, on one line. It is empty under `python -OO`."""
    return first_paragraph(inspect.cleandoc(documented.__doc__ or ""))


def first_paragraph(text: str) -> str:
    return " ".join(text.partition("\n\n")[0].split())


def sections(documented: object) -> dict[str, str]:
    """The text under each heading, such as "Parameters"."""
    parts = _HEADING.split(inspect.cleandoc(documented.__doc__ or "") + "\n")
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries(documented: object, heading: str = "Parameters") -> dict[str, Entry]:
    """Each name under a heading, in order. A line such as `X, y : array` gives two."""
    return {
        name: Entry(kind, dedent(text).strip())
        for names, kind, text in _ENTRY.findall(sections(documented).get(heading, ""))
        for name in names.split(", ")
    }
