"""The shape of the package's imports, beyond the layers that `lint-imports` checks."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import widemargin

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


def test_models_need_no_scikit_learn():
    program = (
        "import sys, widemargin.models.kernel, widemargin.models.linear\n"
        "print('sklearn' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "False", done.stderr
