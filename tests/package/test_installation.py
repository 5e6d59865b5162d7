"""Where compiled code is kept: a copy of `native`, with a tiny subpackage that compiles at once."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import widemargin

CALLEE = """
from widemargin.native.jit import helper

@helper
def factor():
    return {}
"""
CALLER = """
from widemargin.native.jit import compiled
from widemargin.{}.callee import factor

@compiled
def scaled(x):
    return factor() * x
"""
PROGRAM = "from widemargin.tiny.caller import scaled; print(scaled(10))"


@pytest.fixture
def package(tmp_path):
    source, package = Path(widemargin.__file__).parent, tmp_path / "site" / "widemargin"
    shutil.copytree(source / "native", package / "native", ignore=lambda *_: ["__pycache__"])
    (package / "tiny").mkdir()
    for folder in (package, package / "tiny"):
        (folder / "__init__.py").touch()
    return package


def run(package, cache):
    """What a new process prints, and whether it compiled."""
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(cache)}
    environment.pop("NUMBA_DISABLE_JIT", None)
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), "compiling" in done.stderr


@pytest.mark.parametrize("home", ["tiny", "native"])
def test_an_upgrade_of_a_callee_alone_compiles_again(package, home, tmp_path):
    callee = package / home / "callee.py"
    callee.write_text(CALLEE.format(2))
    (package / "tiny" / "caller.py").write_text(CALLER.format(home))
    assert run(package, tmp_path / "cache") == (20, True)
    assert run(package, tmp_path / "cache") == (20, False)

    stamp = callee.stat()  # some installers give every file the same time
    callee.write_text(CALLEE.format(3))
    os.utime(callee, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert run(package, tmp_path / "cache") == (30, True)


def test_with_no_writable_folder_it_compiles_in_memory(package, tmp_path):
    (package / "tiny" / "callee.py").write_text(CALLEE.format(2))
    (package / "tiny" / "caller.py").write_text(CALLER.format("tiny"))
    # A file in a folder's place stops root too, which permissions do not.
    for blocked in (tmp_path / "home", package / "tiny" / "__pycache__"):
        blocked.touch()
    before = set(tmp_path.rglob("*"))
    assert run(package, tmp_path / "home" / "cache") == (20, True)
    assert set(tmp_path.rglob("*")) == before
