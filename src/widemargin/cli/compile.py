"""`widemargin compile`."""

import time

from widemargin.cli.console import say
from widemargin.native.precompile import compile_signatures, missing_signatures
from widemargin.native.store import STORE
from widemargin.solvers.progress import ProgressBar


def run_compile() -> None:
    level, missing, start = STORE.level, missing_signatures(), time.monotonic()
    if not missing:
        say(f"Nothing to compile: the machine code for {level.name} is all there.")
        return
    STORE.check_cache()
    say(f"Compiling for {level.name}, as {STORE.misfit() or 'the shipped code is not complete'}.")
    with ProgressBar("compiling", True) as bar:
        bar.expect(len(missing))
        for _ in compile_signatures(missing, level, STORE.cache):
            bar.advance()
    say(f"Done in {time.monotonic() - start:.0f} s. The code is kept in {STORE.cache}.")
