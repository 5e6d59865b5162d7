"""`widemargin run` beside Python itself, and the patch in other processes."""

import os
import subprocess
import sys

import pytest

from widemargin.patching.switch import NOTICE

RUN = ["-m", "widemargin", "run"]
SPEAKER = """
import os, sys
print(__name__, __file__, sys.argv, sys.path, input(), "numpy" in sys.modules, os.environ["MARK"])
def fail():
    raise KeyError(sys.argv[-1])
sys.exit(7) if "--help" in sys.argv else fail()
"""
PARENT = """
import multiprocessing
import joblib, widemargin

def home(*_):
    from sklearn.svm import SVC
    return SVC.__module__.split(".")[0]

def homes_of_workers():
    return set(joblib.Parallel(2)(joblib.delayed(home)() for _ in range(2)))

if __name__ == "__main__":
    with joblib.Parallel(2) as older_than_the_patch:
        older_than_the_patch([joblib.delayed(int)()])
        widemargin.patch_sklearn()
        older_than_the_patch([joblib.delayed(int)()])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(home(), pool.apply(home), *homes_of_workers())
    widemargin.unpatch_sklearn()
    print(home(), *homes_of_workers())
"""


def python(folder, *arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    done = subprocess.run(
        command, input="typed", cwd=folder, env=environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "arguments", ["speak.py -- -m a_b", "speak.py --help", "-m speak -h", "absent.py", "-m absent"]
)
def test_arguments_output_tracebacks_and_exit_code_are_pythons(tmp_path, arguments):
    (tmp_path / "speak.py").write_text(SPEAKER)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import os; os.environ['MARK'] += '+'")
    variables = {"PYTHONPATH": str(tmp_path / "site"), "MARK": ""}
    code, out, errors = python(tmp_path, *arguments.split(), **variables)
    assert code
    twice = out.replace("+\n", "++\n")  # as two Pythons start
    assert python(tmp_path, *RUN, *arguments.split(), **variables) == (
        code,
        twice,
        f"{NOTICE}\n{errors}",
    )


def test_workers_are_patched_and_unpatched(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    said = "widemargin widemargin widemargin\nsklearn sklearn\n"
    assert python(tmp_path, "parent.py") == (0, said, f"{NOTICE}\n")


def test_the_python_of_another_environment_is_left_alone(tmp_path):
    program = "import sys; print('widemargin' in sys.modules)"
    start = (
        "import os, subprocess, sys\n"
        f"for prefix in (sys.prefix, 'other'):\n"
        f"    os.environ['WIDEMARGIN_PATCH'] = prefix\n"
        f"    subprocess.run([sys.executable, '-c', {program!r}])"
    )
    assert python(tmp_path, *RUN, "-c", start)[1].split() == ["True", "False"]
