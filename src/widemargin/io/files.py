"""Opening files: compressed input is unpacked, and output appears whole or not at all."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]

_CODECS: dict[str, Callable[..., Any]] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, fileobj=file, mtime=0),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def is_compressed(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _CODECS


def plain_suffix(path: PathLike) -> str:
    """The suffix under any compression: ".csv" for "data.CSV.xz"."""
    return Path(Path(path).stem if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_input(path: PathLike) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if its name ends in .gz, .bz2 or .xz."""
    with open(path, "rb") as file:
        if not is_compressed(path):
            yield file
            return
        try:
            with _CODECS[Path(path).suffix.lower()](file, "rb") as unpacked:
                yield unpacked
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if getattr(error, "errno", None):  # the system's fault, and not the content's
                raise
            raise ValueError(f"{path} is truncated or not a valid archive: {error}.") from None


@contextmanager
def open_output(path: PathLike) -> Iterator[IO[bytes]]:
    """Like `replacing`, and compressed if the name ends in .gz, .bz2 or .xz."""
    with replacing(path) as file:
        if not is_compressed(path):
            yield file
            return
        with _CODECS[Path(path).suffix.lower()](file, "wb") as packed:
            yield packed


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    if _is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device or our own standard output, which cannot be replaced."""
    try:
        status = os.stat(path)
        return not stat.S_ISREG(status.st_mode) or os.path.samestat(status, os.fstat(1))
    except OSError:
        return False
