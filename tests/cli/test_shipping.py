"""`export` and `compress`, and saved pipelines in the other commands."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from tables import customers

import widemargin as wm
from widemargin.cli import ship

X, Y = make_moons(1500, noise=0.35, random_state=0)


def test_a_table_goes_from_training_to_onnxruntime(run, result_of):
    frame, labels, _ = customers(3000)
    frame.assign(bought=labels).to_csv("old.csv", index=False)
    (new := customers(3000, seed=1)[0]).to_csv("new.csv", index=False)
    run("train old.csv --target bought --probability --threshold 0.3 -o exact.wm")
    facts = result_of("compress exact.wm new.csv --agreement 0.98 -o small.wm")
    assert facts["support_vectors"] < facts["exact_support_vectors"] / 3
    assert facts["agreement"] >= 0.98
    summary = run("inspect small.wm").stdout
    assert f"{facts['agreement']:.2%} of held-out rows" in summary
    assert "approximation" in summary
    assert "optimal" not in summary
    exported = result_of("export small.wm -o small.ONNX")
    kinds = {each["name"]: each["type"] for each in exported["inputs"]}
    assert kinds == {"age": "double", "job": "string", "joined": "double", "town": "string"}
    session = onnxruntime.InferenceSession("small.ONNX")
    [found] = session.run(["prediction"], {name: new[name].to_numpy() for name in kinds})
    run("predict small.wm new.csv -o small.csv")
    run("predict exact.wm new.csv -o exact.csv")
    assert found.tolist() == pd.read_csv("small.csv")["prediction"].tolist()
    assert np.mean(found == pd.read_csv("exact.csv")["prediction"]) > 0.98
    assert "ONNX can" in run("export small.wm -o small.model", 1).stderr


def test_libsvm_text_is_compressed_and_exported(run, monkeypatch):
    order = np.argsort(Y)  # a sample from the start of this file would have one class
    wm.io.write_libsvm(X[order], Y[order], "moons")
    run("train moons -o exact.wm")
    monkeypatch.setattr(ship, "MOST_ROWS", 700)
    assert " of " in run("compress exact.wm moons --agreement 0.98 -o small.wm").stdout
    assert "LIBSVM" in run("export small.wm -o small.model").stdout
    found = wm.io.read_libsvm_model("small.model").predict(X)
    assert np.mean(found == wm.load("exact.wm").predict(X)) > 0.98


def test_a_model_that_cannot_shrink_is_saved_whole(run):
    wm.io.write_libsvm(X[:100], Y[:100], "moons")
    run("train moons -o exact.wm")
    result = run("compress exact.wm moons -o same.wm")
    assert "kept whole" in result.stdout
    assert "it takes 400 rows" in result.stderr
    assert wm.load("same.wm").certificate_ == wm.load("exact.wm").certificate_


@pytest.mark.parametrize("scaler", [StandardScaler(), MaxAbsScaler()], ids=repr)
def test_a_saved_pipeline_serves_every_command(scaler, run, result_of):
    pipeline = make_pipeline(scaler, wm.SVC()).fit(X, Y)
    wm.save(pipeline, "exact.wm")
    wm.io.write_libsvm(X, Y, "moons")
    assert result_of("inspect exact.wm")["scalers"] == [type(scaler).__name__]
    assert run("predict exact.wm moons").stdout.split() == list(map(str, pipeline.predict(X)))
    assert (
        result_of("compress exact.wm moons -o small.wm")["agreement"]
        == wm.load("small.wm").agreement_
    )
    assert "X  float" in run("export small.wm -o small.onnx").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export linear.wm -o out.pmml", "End it in .onnx"),
        ("export linear.wm -o out.model", "multi_class='ovo'"),
        ("export linear.wm -o nowhere/out.onnx", "folder is missing"),
        ("export moons -o out.onnx", "not a widemargin model"),
        ("compress linear.wm moons -o out.wm", "not this LinearSVC"),
        ("compress linear.wm moons -o out.onnx", "then export that"),
        ("compress linear.wm moons -o linear.wm", "would overwrite"),
    ],
)
def test_bad_requests_name_the_cause_and_write_nothing(line, cause, run):
    wm.io.write_libsvm(X, Y, "moons")
    wm.save(wm.LinearSVC(multi_class="ovo").fit(X, np.arange(len(Y)) % 3), "linear.wm")
    assert cause in run(line, 1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["linear.wm", "moons"]
