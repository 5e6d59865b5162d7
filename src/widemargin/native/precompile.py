"""Compiling all listed signatures ahead, on all cores: into the user's cache, or for a wheel."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import active_children, get_context, parent_process
from multiprocessing.process import BaseProcess
from pathlib import Path

import joblib

from widemargin.native.interrupts import handling_interrupts
from widemargin.native.levels import Level
from widemargin.native.numba_internals import is_disabled, processor, toolchain
from widemargin.native.signatures import listed, parse_signature
from widemargin.native.store import STORE, TOOLCHAIN_FILE

SIGNATURES_PER_WORKER = 4  # at least, since each worker starts Numba and compiles shared helpers


def missing_signatures() -> list[str]:
    """Those that this process would have to compile."""
    return [signature for signature in listed() if not STORE.fetch(signature)]


def compile_signatures(signatures: list[str], level: Level, folder: Path) -> Iterator[None]:
    """Yields once for each. No code is run, so this processor need not have the level."""
    if is_disabled():
        raise RuntimeError("Nothing can be compiled while NUMBA_DISABLE_JIT is set.")
    workers = min(joblib.cpu_count(), len(signatures) // SIGNATURES_PER_WORKER + 1)
    with ProcessPoolExecutor(workers, get_context("spawn"), _start, (level, folder)) as pool:
        try:
            with handling_interrupts(signal.SIG_IGN):  # which the workers inherit, as they start
                futures = [pool.submit(_compile, signature) for signature in signatures]
            for future in futures:
                yield future.result()
        except BaseException:
            for worker in active_children():
                worker.terminate()
            raise


def _start(level: Level, folder: Path) -> None:
    """A process has one level, which it must have before it imports the tiles."""
    STORE.level, STORE.cache, STORE.shipped, STORE.is_explained = level, folder, folder, True
    threading.Thread(target=_end_with, args=[parent_process()], daemon=True).start()


def _end_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _compile(signature: str) -> None:
    function, types = parse_signature(signature)
    function.compile(types)
    if not STORE.fetch(signature):
        raise OSError(f"The code could not be written to {STORE.cache}: is there room")


def compile_for_wheel(folder: Path, every_level: bool) -> None:
    """Fill the folder that becomes `store.SHIPPED`."""
    for level in processor().levels_of_platform if every_level else processor().levels[:1]:
        print(f"widemargin: compiling for {level.name}", flush=True)
        list(compile_signatures(listed(), level, folder))
    (folder / TOOLCHAIN_FILE).write_text("".join(f"{line}\n" for line in toolchain()), "utf-8")
