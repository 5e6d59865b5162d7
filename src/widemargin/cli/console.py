"""What every program shares: errors and warnings in one line each, and safe output paths."""

import errno
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

WARNINGS: dict[str, str] = {}  # those of this run, in order, by their gist
# Such as (99%) or (KKT violation 0.2, gap 0.01), in which one fold's warning differs from the next.
_FIGURES = re.compile(r" \((\d+%|(KKT violation|gap) [^)]*)\)")

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160)) if code != 10}


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold users' words, which must not act on the terminal."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(
        text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding), err=err
    )


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show each warning once, and turn an error that the user can mend into a message."""
    said = WARNINGS
    said.clear()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if (gist := _FIGURES.sub("", str(message))) not in said:
            said[gist] = str(message)
            say(f"Warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from None
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from None
        except (ValueError, TypeError, ArithmeticError, ImportError, RuntimeError) as error:
            if isinstance(error, click.exceptions.Exit | click.Abort):
                raise
            raise click.ClickException(str(error).translate(_CONTROLS)) from None


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work: each output can be written, and is no input and no other output."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, "This is a folder, not a file", path)
        if os.path.exists(path) and not os.path.isfile(path):
            continue  # a pipe or a device
        for other in taken:
            if _same_file(path, other):
                raise ValueError(f"The output {path} would overwrite {other}: name another file.")
        folder = os.path.dirname(os.path.realpath(path))
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, "Its folder is missing or cannot be written to", path)
        taken.append(path)


def _same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
