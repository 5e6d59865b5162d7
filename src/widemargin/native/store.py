"""Where machine code is kept: shipped in the package, or else in the user's cache.

Each signature has a file of its own, named after a digest of all that its code depends on. There
is no index to race for, and environments that would compile the same code share it. A file that
cannot be read is a miss, and one that cannot be written is left out.
"""

import functools
import hashlib
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from widemargin.native.levels import Level
from widemargin.native.numba_internals import processor, toolchain

PACKAGE = Path(__file__).parent.parent
SHIPPED = PACKAGE / "native" / "machine_code"  # has a folder for each level
TOOLCHAIN_FILE = "toolchain.txt"
_CPU_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")


class Store:
    """The machine code of this process, which is all for one level.

    Attributes
    ----------
    shipped : the folder that is searched before the cache.
    is_explained : whether the user has been told why there is compiling to wait for.
    """

    def __init__(self) -> None:
        self.shipped = SHIPPED
        self.is_explained = False

    @functools.cached_property
    def level(self) -> Level:
        """The best shipped one that the processor has; or else the best that it has."""
        levels = processor().levels
        is_usable = self._shipped_toolchain() == toolchain()
        found = [level for level in levels if is_usable and (self.shipped / level.name).is_dir()]
        return (found or levels)[0]

    @functools.cached_property
    def cache(self) -> Path:
        from platformdirs import user_cache_dir

        if folder := os.environ.get("NUMBA_CACHE_DIR"):
            return Path(folder, "widemargin")
        try:
            return Path(user_cache_dir("widemargin"))
        except RuntimeError:  # a user without a home, as in some containers
            return Path(os.devnull)

    def fetch(self, signature: str) -> bytes | None:
        name = self._file_name(signature)
        return _read(self.shipped / name) or _read(self.cache / name) if name else None

    def keep(self, signature: str, code: bytes) -> None:
        if name := self._file_name(signature):
            with suppress(OSError):
                _write(self.cache / name, code)

    def check_cache(self) -> None:
        """Raise OSError unless the cache takes a file."""
        trial = self.cache / self.level.name / f"trial-{os.urandom(8).hex()}"
        try:
            _write(trial, b"")
            trial.unlink()
        except OSError as error:
            remedy = "set NUMBA_CACHE_DIR to a folder that can be written to"
            raise OSError(
                f"Machine code cannot be kept in {self.cache} ({error.strerror}): {remedy}"
            ) from None

    def announce(self, signature: str) -> None:
        if self.is_explained:
            return
        self.is_explained = True
        try:
            self.check_cache()
            outlook = "The result is kept; `widemargin compile` does all of it at once."
        except OSError as error:
            outlook = f"{error}."
        cause = self.misfit() or f"the shipped code lacks {signature}"
        print(f"widemargin: compiling, as {cause}. {outlook}", file=sys.stderr)

    def misfit(self) -> str:
        """Why no shipped code suits this process; "" if some does."""
        if not (theirs := self._shipped_toolchain()):
            return "this install ships no machine code (an editable one never does)"
        for shipped, own in zip(theirs, toolchain(), strict=False):
            if shipped != own:
                return f"the shipped code is for {shipped}, and this is {own}"
        if (self.shipped / self.level.name).is_dir():
            return ""
        levels = " and ".join(sorted(folder.name for folder in self.shipped.glob("*/")))
        settings = [name for name in _CPU_SETTINGS if name in os.environ]
        who = f"{settings[0]} asks for" if settings else "this processor takes"
        return f"the shipped code is for {levels}, and {who} {self.level.name}"

    def _shipped_toolchain(self) -> list[str]:
        try:
            return (self.shipped / TOOLCHAIN_FILE).read_text("utf-8", "replace").splitlines()
        except OSError:
            return []

    def _file_name(self, signature: str) -> Path | None:
        part, *_, function = signature.partition("(")[0].split(".")
        if not (source := _source_digest(part)):
            return None  # as in a frozen program, where an upgrade could not be told
        key = source, signature, self.level.cpu, self.level.flags, toolchain()
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return Path(self.level.name, f"{function.strip('_')}-{digest}")


@functools.cache
def _source_digest(part: str) -> str:
    """Of all that a function of this subpackage may call: its own files, and those of `native`."""
    own = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    sources = sorted([*own, *PACKAGE.glob("native/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest() if own else ""


def _read(path: Path) -> bytes | None:
    try:
        return zlib.decompress(path.read_bytes())  # its checksum finds any damage
    except (OSError, zlib.error):
        return None


def _write(path: Path, code: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(zlib.compress(code))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


STORE = Store()
