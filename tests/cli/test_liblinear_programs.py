"""Our two programs against LIBLINEAR's own, and its model files in Python."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from programs import NUMBER, assert_same_text, numbers, output_of, write_wine_files
from reference import blobs

import widemargin as wm
from widemargin import discriminant, io

needs_liblinear = pytest.mark.skipif(
    not shutil.which("liblinear-train"), reason="Debian's liblinear-tools are missing"
)
CLASSIFIERS, REGRESSORS = range(8), (11, 12, 13)
CASES = [
    *((s, "-c 0.2 -w-1 3", "two") for s in CLASSIFIERS),
    *((s, "-c 0.3 -B 2 -w5 3 -w-3 0.5 -w5 2", "four") for s in CLASSIFIERS),
    *((s, flags, "amount") for s in REGRESSORS for flags in ("-c 0.1", "-c 0.05 -p 0.3 -B 0.5")),
]


@pytest.fixture(autouse=True)
def data(run):
    write_wine_files()


def text(name):
    return Path(name).read_text()


@needs_liblinear
@pytest.mark.parametrize(("solver", "flags", "name"), CASES)
def test_both_sides_find_one_model_and_predict_alike_from_either(run, solver, flags, name):
    line = f"liblinear-train -s {solver} {flags} -e 1e-10 {name}"
    logs = run(f"{line} ours").stdout, output_of(f"{line} theirs")
    ours, theirs = (" ".join(text(model).split()) for model in ("ours", "theirs"))
    assert_same_text(ours, theirs, atol=2e-4)
    for start in ("Objective value", "#nonzeros") if solver not in (0, 2, 11) else ():
        lines = ([line for line in log.split("\n") if line.startswith(start)] for log in logs)
        assert_same_text(*map("\n".join, lines), atol=1e-4)
    flag = f"-b {int(solver in (0, 6, 7))}"
    for model in ("ours", "theirs"):
        said = run(f"liblinear-predict {flag} {name}.t {model} our.out").stdout
        assert_same_text(
            said, output_of(f"liblinear-predict {flag} {name}.t {model} out"), rtol=1e-5
        )
        assert_same_text(text("our.out"), text("out"), rtol=1e-5)
    estimator, X = io.read_liblinear_model("theirs"), io.read_libsvm(f"{name}.t")[0][:, :13]
    wanted = np.loadtxt("out", skiprows=int(flag == "-b 1"), ndmin=2)
    np.testing.assert_allclose(estimator.predict(X), wanted[:, 0])
    if flag == "-b 1":
        order = numbers(text("out").split("\n")[0]).argsort()
        np.testing.assert_allclose(estimator.predict_proba(X), wanted[:, 1:][:, order], rtol=1e-5)


@pytest.mark.parametrize("solver", [1, 4, 5])
def test_a_far_column_changes_only_where_its_weight_stands(run, solver):
    logs, last = [], 2**18 + 9
    Path("far").write_text(text("four").replace(" 13:", f" {last}:"))
    for name in ("four", "far"):
        logs.append(run(f"liblinear-train -s {solver} -B 1 -e 1e-10 {name} {name}.model").stdout)
    near, far = (io.read_liblinear_model(f"{name}.model") for name in ("four", "far"))
    np.testing.assert_allclose(far.coef_[:, [*range(12), last - 1]], near.coef_, atol=1e-4)
    np.testing.assert_allclose(far.intercept_, near.intercept_, atol=1e-4)
    assert not far.coef_[:, 12:-1].any()
    assert (f"/{last + 1}\n" in logs[1]) == (solver == 5)


@needs_liblinear
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "solver"),
    [
        (wm.LinearSVC(penalty="l1", intercept_scaling=3), "L1R_L2LOSS_SVC"),
        (wm.LinearSVC(multi_class="crammer_singer"), "MCSVM_CS"),
        (wm.LinearClassifier("log_loss", fit_intercept=False), "L2R_LR"),
        (discriminant.LeastSquaresClassifier(), "L2R_L2LOSS_SVC"),
        (wm.LinearSVR(), "L2R_L1LOSS_SVR_DUAL"),
        (wm.Ridge(), "L2R_L2LOSS_SVR"),
    ],
)
def test_liblinear_predicts_from_our_estimators(run, estimator, solver, n_classes):
    X, y = blobs(40, 3, n_classes, seed=0)
    X[0] = 0  # a tie, where there is no intercept
    model = estimator.fit(X, y)
    wm.save(model.sparsify() if solver.startswith("L1R") else model, "model.wm")
    assert "LIBLINEAR" in run("export model.wm -o linear.model").stdout
    assert text("linear.model").startswith(f"solver_type {solver}\n")
    io.write_libsvm(X, y, "rows")
    output_of("liblinear-predict rows linear.model out")
    np.testing.assert_allclose(np.loadtxt("out"), model.predict(X))
    np.testing.assert_allclose(io.read_liblinear_model("linear.model").predict(X), model.predict(X))


@needs_liblinear
@pytest.mark.parametrize(("flags", "name"), [("-s 2", "four"), ("-s 11 -B 1", "amount")])
def test_leave_one_out_gives_liblinears_figures(run, flags, name):
    line = f"liblinear-train -q {flags} -e 1e-8 -v 120 {name}"
    assert_same_text(run(line).stdout, output_of(line), rtol=1e-4)
    assert not Path(f"{name}.model").exists()


@needs_liblinear
@pytest.mark.parametrize(
    ("flags", "name"), [("-s 0 -B 1", "two"), ("", "four"), ("-s 11 -p 0.2", "amount")]
)
def test_the_search_tries_liblinears_values_and_names_the_best(run, flags, name):
    line = f"liblinear-train -C {flags} -v 3 {name}"
    ours, theirs = run(line).stdout.splitlines(), output_of(line).splitlines()
    assert ours[0] == theirs[0]
    assert [line.rsplit("\t")[:-1] for line in ours[1:9]] == [
        line.rsplit("\t")[:-1] for line in theirs[1:9]
    ]
    assert NUMBER.sub("", ours[-1]) == NUMBER.sub("", theirs[-1])
    *best, score = numbers(ours[-1])
    scores = [numbers(line)[-1] for line in ours if "\t" in line]
    assert score == (min if name == "amount" else max)(scores)
    chosen = " ".join(f"{flag} {value}" for flag, value in zip(("-c", "-p"), best, strict=False))
    again = run(f"liblinear-train -s 2 {flags} {chosen} -v 3 {name}").stdout
    assert numbers(again)[0] == pytest.approx(score, rel=1e-3)


def test_the_search_ends_once_the_models_settle(run):
    steps = [run(f"liblinear-train -C -e {e} two").stdout.count("log2c") for e in (0.3, 1e-9)]
    assert 5 < steps[0] < steps[1]


def test_defaults_and_a_free_bias(run):
    X, y = io.read_libsvm("two")
    for flags, twin in {
        "": wm.LinearSVC(fit_intercept=False, tol=1e-9),
        "-s 2 -B 1 -R": wm.LinearSVC(penalize_intercept=False, tol=1e-9),
        "-w1 0": wm.LinearSVC(fit_intercept=False, class_weight={1: 0}, tol=1e-9),
    }.items():
        assert run(f"liblinear-train -q {flags} two").output == ""
        scores = io.read_liblinear_model("two.model").decision_function(X)
        np.testing.assert_allclose(scores, twin.fit(X, y).decision_function(X), atol=1e-3)


@pytest.mark.parametrize("flags", ["-s 0", "-s 4", "-s 2 -B 1 -R"])
def test_a_lone_class_is_always_predicted(run, flags):
    Path("lone").write_text("7 1:1\n7 2:-1\n")
    run(f"liblinear-train {flags} lone")
    assert run("liblinear-predict lone lone.model out").stdout == "Accuracy = 100% (2/2)\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train -s 21 -n 0.1 two", "ONECLASS_SVM"),
        ("train -s 8 two", "'-s'"),
        ("train -c 0 two", "'-c'"),
        ("train -B nan two", "'-B'"),
        ("train -w1 -2 two", "'-w1'"),
        ("train -R two", "-R needs -B 1"),
        ("train -C -s 1 two", "-C searches only"),
        ("train -v 1 two", "'-v'"),
        ("train amount", "32-bit integers"),
        ("train two.k", "Wrong input format at line 1"),
        ("train two two", "would overwrite"),
        ("predict -b 1 two good out", "only supported for logistic regression"),
        ("predict two kernel out", "one of LIBSVM's"),
        ("predict two short out", "expected 13 lines of weights, but found 12"),
        ("predict two outliers out", "ONECLASS_SVM"),
    ],
)
def test_mistakes_end_with_1_and_name_the_cause(run, line, message):
    run("liblinear-train two good")
    Path("kernel").write_text("svm_type c_svc\n")
    Path("short").write_text(text("good").rstrip().rpartition("\n")[0])
    Path("outliers").write_text("solver_type ONECLASS_SVM\nnr_class 2\nrho 1\nw\n")
    assert message in run(f"liblinear-{line}", code=1).stderr
    assert not list(Path().glob("*.model"))
    assert not Path("out").exists()


def test_what_the_format_cannot_hold_is_refused():
    X, y = blobs(30, 3, 3)
    for model, message in [
        (wm.SVC().fit(X, y), "cannot hold a SVC"),
        (wm.LinearSVC(multi_class="ovo").fit(X, y), "'ovo'"),
        (wm.LinearSVC().fit(X, y, y > 0), "no weight"),
        (wm.LinearSVC().fit(X, y.astype(str)), "integers"),
        (wm.Ridge().fit(X, X), "one target"),
    ]:
        with pytest.raises(ValueError, match=message):
            io.write_liblinear_model(model, "refused")
    assert not Path("refused").exists()
