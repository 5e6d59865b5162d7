"""The shape of the package's imports, beyond the layers that `lint-imports` checks."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest
from reference import blobs

import widemargin
from widemargin.io import write_libsvm

PACKAGE = Path(widemargin.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def imports_of(node, modules):
    """The package's modules that a tree imports, inside functions and for type checking too."""
    for each in ast.walk(node):
        if isinstance(each, ast.ImportFrom):
            names = {f"{each.module}.{alias.name}" for alias in each.names}
            yield from (name if name in modules else each.module for name in names)
        elif isinstance(each, ast.Import):
            yield from (alias.name for alias in each.names)


def test_there_is_no_import_circle():
    paths = {module_name(path): path for path in PACKAGE.rglob("*.py")}
    del paths["widemargin"]  # it loads each name on first use
    graph = {
        name: set(imports_of(ast.parse(path.read_bytes()), paths)) & paths.keys()
        for name, path in paths.items()
    }
    assert "widemargin.svm.fitting" in graph["widemargin.svm.base"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError


def loaded_by(program, *arguments, folder=None):
    """The packages and modules that a new process has imported by its end."""
    program = f"import atexit, sys; atexit.register(lambda: print(*sys.modules))\n{program}"
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.packaging
def test_each_command_imports_only_what_it_needs(tmp_path):
    write_libsvm(*blobs(60, 4, 3), tmp_path / "rows")
    extras = {"matplotlib", "onnx", "dask", "openpyxl", "widemargin.selection"}
    extras |= {"widemargin.discriminant", "widemargin.linear"}
    slow = extras | {"sklearn", "scipy.stats", "pyarrow", "rich"}
    for command, unwanted in {
        "svm-scale rows": slow | {"widemargin.backends"},
        "svm-train -v 3 rows": slow,
        "svm-train -q -b 1 rows model": slow,
        "svm-predict -b 1 rows model out": slow | {"widemargin.solvers"},
        "liblinear-train -s 4 rows model": slow,
        "liblinear-predict rows model out": slow | {"widemargin.solvers"},
        "train rows -o model.wm": extras,
        "predict model.wm rows -o out": extras,
        "inspect model.wm": extras,
    }.items():
        program = "from widemargin.cli.commands import main; main()"
        loaded = loaded_by(program, *command.split(), folder=tmp_path)
        assert "numba" in loaded
        assert loaded & unwanted == set(), command


def test_models_need_no_scikit_learn():
    assert "sklearn" not in loaded_by("import widemargin.models.kernel, widemargin.models.linear")
