"""Under `widemargin run`: scikit-learn's own tests of its SVMs, and scripts on other libraries.

They take minutes and need the `others` extra, so they run only with `pytest -m others`.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.others

ROOT = Path(__file__).parents[2]
PYTHON, RUN = [sys.executable], [sys.executable, "-m", "widemargin", "run"]
EXPORT = """
import numpy as np, onnxruntime, skl2onnx
from sklearn import datasets, svm
X, y = datasets.load_iris(return_X_y=True)
X = X.astype(np.float32)
for kind in (svm.SVC, svm.NuSVC, svm.SVR, svm.OneClassSVM, svm.LinearSVC):
    model = kind().fit(X, y)
    graph = skl2onnx.to_onnx(model, X, target_opset=15).SerializeToString()
    found = onnxruntime.InferenceSession(graph).run(None, {"X": X + 0.03})[0]
    print(kind.__module__, np.abs(found.ravel() - model.predict(X + 0.03)).max() < 1e-4)
"""


def output_of(*command, folder=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.stdout, done.stderr
    return done.stdout


def test_each_of_scikit_learns_tests_passes_or_is_among_the_differences(tmp_path):
    suites = [f"sklearn.svm.tests.{name}" for name in ("test_svm", "test_sparse")]
    report = output_of(*RUN, "-m", "pytest", "-q", "--tb=no", "--pyargs", *suites, folder=tmp_path)
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", report, re.MULTILINE))
    listed = set(
        re.findall(r"`(test_\w+)`", (ROOT / "docs" / "scikit-learn.md").read_text("utf-8"))
    )
    assert int(re.findall(r"(\d+) passed", report)[-1]) > 200
    assert failed
    assert failed <= listed


@pytest.mark.parametrize(
    ("script", "size"), [("smote", 6000), ("decoder", 150), ("outliers", 2000), ("search", 1500)]
)
def test_an_unedited_script_gets_the_same_scores(script, size):
    arguments = ROOT / "benchmarks" / "unedited" / f"{script}.py", str(size)
    theirs, ours = (output_of(*python, *arguments).split() for python in (PYTHON, RUN))
    assert (theirs[0], ours[0]) == ("sklearn.svm._classes", "widemargin.patching.classes")
    np.testing.assert_allclose(np.array(ours[1:], float), np.array(theirs[1:], float), atol=0.005)


def test_an_exporter_reads_the_private_fields():
    assert output_of(*RUN, "-c", EXPORT).splitlines() == ["widemargin.patching.classes True"] * 5
