"""A copy of the project with `native` and one tiny subpackage, which compiles at once."""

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


class Tiny:
    def __init__(self, root):
        self.root, self.package, self.cache = root, root / "src" / "widemargin", root / "cache"
        ignored = shutil.ignore_patterns("__pycache__", "machine_code")
        native = Path(widemargin.__file__).parent / "native"
        shutil.copytree(native, self.package / "native", ignore=ignored)
        (self.package / "tiny").mkdir()
        for folder in (self.package, self.package / "tiny"):
            (folder / "__init__.py").touch()
        (self.package / "native" / "signatures.txt").write_text("tiny.caller.scaled(int64)\n")
        self.write(2)

    def write(self, factor, home="tiny"):
        (self.package / home / "callee.py").write_text(CALLEE.format(factor))
        (self.package / "tiny" / "caller.py").write_text(CALLER.format(home))

    def start(self, program=PROGRAM, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        own = {"PYTHONPATH": self.package.parent, "NUMBA_CACHE_DIR": self.cache} | variables
        environment |= {name: str(value) for name, value in own.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.Popen(command, env=environment, cwd=self.root, **pipes)

    def run(self, before="", program=PROGRAM, **variables):
        """What a new process prints, and what it says of compiling."""
        process = self.start(f"{before}\n{program}", **variables)
        printed, said = process.communicate()
        assert process.returncode == 0, said
        return printed.strip(), said

    def entries(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file())


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path / "project")
