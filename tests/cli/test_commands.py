import csv
import inspect
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from reference import blobs
from sklearn.datasets import load_iris

import widemargin as wm
from widemargin import io, kernels
from widemargin.cli.model_flags import given_arguments, model_class, model_names, parse_value
from widemargin.io import tables

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

X, Y = (part[::2] for part in load_iris(return_X_y=True))


@pytest.fixture(autouse=True)
def files(run, write, plants):
    io.write_libsvm(X, Y, "iris.xz")
    io.write_libsvm(X[:, :3], X[:, 3], "petals")
    write("plants.csv", plants)


def rows_of(text):
    return list(csv.reader(text.splitlines()))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "widemargin", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "svm-train" in done.stdout
    assert "click" in done.stderr
    assert not [name for name in ("numpy", "numba", "sklearn", "duckdb") if name in done.stderr]


def test_the_demo_runs_and_leaves_nothing(run):
    before = sorted(Path().iterdir())
    assert "accuracy 99." in run("demo").stdout.split("widemargin predict")[1]
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize("name", model_names())
def test_every_model_trains_predicts_and_has_a_flag_for_each_argument(name, run, result_of):
    usage = run(f"train --model {name} --help").stdout.partition("Arguments of")[2]
    for argument in inspect.signature(model_class(name)).parameters:
        assert f"-{argument.replace('_', '-')} " in usage
    trained = result_of(f"train iris.xz --model {name} -o model --test iris.xz --report page")
    assert trained["model"] == result_of("inspect model")["model"] == name
    assert result_of("predict model iris.xz -o out")["scores"] == trained["test"]
    assert np.array_equal(np.loadtxt("out"), wm.load("model").predict(io.read_libsvm("iris.xz")[0]))


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        (
            "-C 3 --kernel poly --degree 2 --gamma auto --coef0 -0.5 --no-shrinking --tol 1e-5",
            wm.SVC(
                C=3, kernel="poly", degree=2, gamma="auto", coef0=-0.5, shrinking=False, tol=1e-5
            ),
        ),
        (
            "--C 2 --class_weight 0=2,2=0.5 --probability --random-state 1 --multi-class ovr",
            wm.SVC(
                C=2,
                class_weight={0: 2, 2: 0.5},
                probability=True,
                random_state=1,
                multi_class="ovr",
            ),
        ),
        (
            "--model=nusvr --nu 0.3 --kernel '2 * RBF(sigma=1) + Linear()'",
            wm.NuSVR(nu=0.3, kernel=2 * kernels.RBF(sigma=1) + kernels.Linear()),
        ),
        ("--task regression --epsilon 0.3", wm.SVR(epsilon=0.3)),
    ],
)
def test_flags_give_the_same_model_as_python(run, flags, model):
    run(f"train iris.xz {flags} -o model")
    loaded = wm.load("model")
    model.fit(*io.read_libsvm("iris.xz"))
    assert loaded.get_params() == model.get_params()
    assert (loaded.dual_coef_ != model.dual_coef_).nnz == 0
    assert np.array_equal(loaded.intercept_, model.intercept_)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("inf", np.inf),
        ("None", None),
        ("1,1e1", [1, 10.0]),
        ("5,", [5]),
        ("[1, 2]", [1, 2]),
        ("-1:2,1:3", {-1: 2, 1: 3}),
        ("<=50K=2,a (b)=3", {"<=50K": 2, "a (b)": 3}),
        ("{'a': 1}", {"a": 1}),
    ],
)
def test_values_of_flags(text, value):
    assert parse_value(text) == value


def test_a_device_with_a_colon_is_no_mapping():
    options = {"argument_device": "cuda:1", "argument_class_weight": "a:1"}
    assert given_arguments(options) == {"device": "cuda:1", "class_weight": {"a": 1}}


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    ("flags", "message"), [("", "Nearly every row"), ("--max-iter 3", "is not certified")]
)
def test_folds_do_not_repeat_a_warning_with_other_figures(run, flags, message):
    io.write_libsvm(np.random.default_rng(0).normal(size=(200, 30)), np.arange(200) % 2, "noise")
    assert run(f"train noise --cv 5 {flags}").stderr.count(message) == 1


def test_columns_that_are_not_shown_are_counted_by_kind(run, write):
    values = np.random.default_rng(0).normal(size=(30, 100)).round(3).astype(str).tolist()
    rows = [[*row, "ab"[number % 2]] for number, row in enumerate(values)]
    write("wide.csv", [[*(f"x{number}" for number in range(100)), "y"], *rows])
    assert "and 99 as number," in run("train wide.csv --target y --column x0=ignore -o m").stdout


def test_cross_validation_holds_rows_out(result_of):
    rng = np.random.default_rng(0)
    io.write_libsvm(rng.normal(size=(100, 30)), np.arange(100) % 2, "noise")
    result = result_of("train noise -C 100 --cv 4")
    assert result["training"]["accuracy"] == 1
    assert result["cross_validation"]["accuracy"] < 0.65
    assert result["cross_validation"]["rows"] == 100


def test_prediction_uses_the_models_index_base_and_width(run):
    Path("train").write_text("1 0:1 1:7\n2 1:8\n")
    run("train train --kernel linear -C 100 -o model")
    Path("test").write_text("1:6\n1:8 5:3\n")
    result = run("predict model test")
    assert result.stdout == "1\n2\n"
    assert "beyond the model's 2" in result.stderr


def test_a_table_is_predicted_by_name_in_order_and_in_blocks(run, write, plants, monkeypatch):
    summary = run("train plants.csv --target species --probability -o model").stdout
    assert "id      ignore    looks like an ID" in summary
    assert "height  number    1 missing: '?'" in summary
    assert "'NA'" in summary.partition("region  category")[2].splitlines()[0]
    plants[5][3] = "Mars"
    whole = run("predict model plants.csv --scores --probabilities").stdout
    write("new.tsv", [[row[3], "extra", row[2], row[1]] for row in plants], "\t")
    monkeypatch.setattr(tables, "BLOCK_CELLS", 28)
    header, *rows = rows_of(run("predict model new.tsv --scores --probabilities").stdout)
    assert header == rows_of(whole)[0]
    assert header[::3] == ["prediction", "score cccc", "probability cccc"]
    assert [row[0] for row in rows] == [row[4] for row in plants[1:]]
    np.testing.assert_allclose(np.array(rows)[:, 4:].astype(float).sum(axis=1), 1)


def test_the_task_follows_the_target(run, result_of):
    result = result_of("train plants.csv --target height --column species=category -o model")
    assert (result["model"], result["training"]["rows"]) == ("SVR", 59)
    assert result_of("predict model plants.csv -o out")["scores"]["labelled"] == 59
    assert len(Path("out").read_text().splitlines()) == 61
    assert result_of("train petals -o model")["task"] == "regression"
    assert result_of("train plants.csv --model OneClassSVM -o model")["training"]["outliers"] > 0


def test_unknown_test_labels_are_named(run, write, plants):
    run("train plants.csv --target species -o model")
    write("stops.csv", [plants[0]] + [[*row[:4], f"{row[4]}."] for row in plants[1:]])
    result = run("predict model stops.csv -o out")
    assert "'aaaa.', 'bbbb.', 'cccc.' are unknown" in result.stderr
    assert "accuracy 100.00%" in result.stdout
    write("others.csv", [plants[0]] + [[*row[:4], "fern"] for row in plants[1:]])
    result = run("predict model others.csv -o out")
    assert "'fern' are unknown" in result.stderr
    assert "accuracy" not in result.stdout


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def test_users_words_stay_text(run, write, plants):
    labels = {"aaaa": "<script>\x1b[2J", "bbbb": "=1+1", "cccc": "-1", "Species": "<img src=x>"}
    write("<b>.csv", [[*row[:4], labels[row[4]]] for row in plants])
    assert "\x1b" not in run("train '<b>.csv' --target 5 -o model --report page").stdout
    page = Page("page")
    assert not page.tags & {"script", "img", "b", "link"}
    assert not page.attributes & {"src", "href"}
    assert {"<script>\x1b[2J", "=1+1"} <= set(page.texts)
    run("predict model '<b>.csv' -o out")
    assert Path("out").read_text().splitlines()[1:4] == ["<script>\x1b[2J", "'=1+1", "-1"]


@pytest.mark.parametrize(
    ("data", "sections"),
    [
        (
            "plants.csv --target species",
            ["Cross-validation: confusion matrix", "Margins", "Columns"],
        ),
        ("petals --test petals", ["Test file: residuals"]),
    ],
)
def test_the_reports_command_repeats_the_run(run, data, sections):
    run(f"train {data} --tune -C 1,10 --gamma 0.1,1 -o model --report page")
    first, texts = Path("model").read_bytes(), Page("page").texts
    assert {*sections, "Which columns matter", "Tuning", "Certificate"} <= set(texts)
    [command] = [text for text in texts if text.startswith("widemargin train")]
    Path("model").unlink()
    run(command.removeprefix("widemargin "))
    assert Path("model").read_bytes() == first


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        ("iris.xz", {"C", "gamma"}),
        ("iris.xz --gamma 0.5", {"C", "gamma"}),
        ("iris.xz --gamma scale", {"C"}),
        ("iris.xz --kernel linear,rbf --gamma 1", {"C", "kernel"}),
        ("iris.xz --model NuSVC", {"nu", "gamma"}),
        ("iris.xz --model LinearSVC", {"C"}),
        ("plants.csv --target species --model LinearClassifier", {"alpha"}),
        ("iris.xz --model LeastSquaresClassifier --multi-class ovo,ovr", {"multi_class"}),
        ("petals --model NuSVR --kernel linear", {"C"}),
        ("plants.csv --target height --model Ridge", {"alpha"}),
        ("petals --model Lasso", {"alpha"}),
        ("petals --model LinearSVR", {"C"}),
        ("petals --model LinearRegressor", {"alpha"}),
    ],
)
def test_tuning_saves_the_best_setting(result_of, flags, chosen):
    tuning = result_of(f"train {flags} --tune -o model")["tuning"]
    assert set(tuning["best"]) == chosen
    scores = {json.dumps(cell["arguments"]): cell["score"] or -9 for cell in tuning["cells"]}
    assert scores[json.dumps(tuning["best"])] == pytest.approx(max(scores.values()))
    assert max(scores.values()) > 0.8
    assert tuning["best"].items() <= result_of("inspect model")["parameters"].items()


def test_a_fit_that_stops_short_says_so(run):
    result = run("train iris.xz --max-iter 1 -o model")
    assert "Warning: SVC is not certified" in result.stderr
    assert "NOT CERTIFIED (max_iter)" in run("inspect model").stdout


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("train iris.xz", 2, "Give -o MODEL"),
        ("train absent -o out", 2, "does not exist"),
        ("train iris.xz --model Forest -o out", 2, "is not one of"),
        ("train iris.xz --model SVR --task classification -o out", 2, "is for regression"),
        ("train iris.xz --epsilon 1 -o out", 2, "SVC has no argument epsilon"),
        ("train iris.xz -C -1 -o out", 1, "'C' parameter"),
        ("train iris.xz -C 1,2 -o out", 1, "--tune"),
        ('train iris.xz --kernel \'open("out", "w")\' -o out', 1, "neither a Python literal"),
        ("train iris.xz --cv 100 -o out", 1, "at least 100 rows"),
        ("train iris.xz --model MinimumDistanceClassifier --tune -o out", 1, "nothing to choose"),
        ("train iris.xz --model OneClassSVM --tune -o out", 1, "labelled 1 and -1"),
        ("train petals --model SVC -o model", 1, "use regression"),
        ("train numbered -o out", 1, "is the label an ID?"),
        ("train plants.csv -o out", 1, "Give --target"),
        ("train plants.data -o out", 1, "--target"),
        ("train plants.csv --target species --task regression -o out", 1, "needs a number"),
        ("train plants.csv --target species --column id -o out", 2, "NAME=KIND"),
        ("train plants.csv --target species --encoding zip -o out", 1, "not a known text encoding"),
        ("train iris.xz -o ./iris.xz", 1, "would overwrite"),
        ("train iris.xz --test petals --report petals", 1, "would overwrite"),
        ("train iris.xz -o out --report out", 1, "would overwrite"),
        ("train iris.xz -o absent/out", 1, "folder is missing"),
        ("predict model iris.xz -o model", 1, "would overwrite"),
        ("predict model late -o out", 1, "line 200001: '1:nan'"),
        ("predict model plants.csv -o out", 1, "not trained on one"),
        ("predict model iris.xz --probabilities -o out", 1, "--probability"),
        ("predict iris.xz model -o out", 1, "not a widemargin model"),
        ("inspect cut", 1, "truncated"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(run, write, plants, line, code, message):
    wm.save(wm.SVC().fit(X, Y), "model")
    write("plants.data", plants)
    Path("cut").write_bytes(Path("model").read_bytes()[:-40])
    Path("numbered").write_text("".join(f"{n} 1:{n % 7}\n" for n in range(500)))
    Path("late").write_text("1 1:1\n" * 200_000 + "1 1:nan\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, code).stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "flags", ["--gamma 0.01,10 -C 1,100", "--model NuSVC --nu 0.5 --gamma 0.1,30"]
)
def test_tuning_under_class_weights_finds_the_rare_class(flags, result_of):
    X, y = blobs(1600, 3)
    X[:, 0] += 1.5 * y
    kept = (y == 0) | (np.arange(1600) % 16 == 1)
    for name, part in (("train", slice(450)), ("test", slice(450, None))):
        io.write_libsvm(X[kept][part], y[kept][part], name)
    result = result_of(f"train train --tune --class-weight balanced {flags} --test test")
    assert result["tuning"]["measure"] == "balanced accuracy"
    assert result["test"]["balanced_accuracy"] > 0.65
