"""A rare class, weights, groups and outliers; and next month's file."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import widemargin as wm
from widemargin.cli import reasons
from widemargin.cli.commands import main
from widemargin.io import table_style, table_text
from widemargin.svm.base import KernelMachine

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    buys = rng.random(n_rows) < 0.12
    return pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in range(n_rows)],
            "age": (rng.normal(40, 8, n_rows) + 10 * buys).round(1),
            "noise": rng.normal(size=n_rows).round(2),
            "plan": np.where(rng.random(n_rows) < 0.2 + 0.3 * buys, "gold", "basic"),
            "y": np.where(buys, "bought", "declined"),
        }
    )


@pytest.fixture(autouse=True)
def files(run):
    customers(600, 0).to_csv("train.csv", index=False)
    customers(1500, 1).to_csv("test.csv", index=False)


TRAIN = "train train.csv --target y"


@pytest.mark.parametrize("flags", ["", "--tune -C 1,10 --gamma 0.1", "--model LinearSVC --tune"])
def test_a_threshold_finds_the_rare_class_and_is_saved(flags, result_of):
    plain = result_of(f"{TRAIN} --model LinearSVC --test test.csv")["test"]
    result = result_of(f"{TRAIN} {flags} --scoring f1 --threshold auto --test test.csv -o model")
    assert result["positive"] == result["test"]["positive"] == "bought"
    assert result["test"]["headline"]["score"] == result["test"]["f1"] > plain["f1"] + 0.05
    assert result_of("predict model test.csv -o out")["scores"] == result["test"]
    assert result_of("inspect model")["threshold"] == result["threshold"]
    test = pd.read_csv("test.csv")
    card = wm.scorecard(wm.load("model"), test, test["y"], scoring="f1")
    assert card == {name: value for name, value in result["test"].items() if name != "rows"}


def test_the_threshold_owes_nothing_to_the_test_file(run, result_of):
    flags = f"{TRAIN} --scoring f1 --threshold auto"
    cut = result_of(f"{flags} -o model")["threshold"]
    assert result_of(f"{flags} --test test.csv")["threshold"] == cut
    assert f"'bought' where the score is {-cut:.4g} or less" in run("inspect model").stdout
    run("predict model test.csv --scores -o out")
    out = pd.read_csv("out")
    assert ((out["score"] <= -cut) == (out["prediction"] == "bought")).all()


def test_a_threshold_for_libsvm_text(run, result_of):
    table = customers(400, 0)
    wm.io.write_libsvm(
        table[["age", "noise"]].to_numpy() / 10, np.where(table["y"] == "bought", 2, 7), "rows"
    )
    result = result_of("train rows --positive 2.0 --threshold -0.9 --cv 3 --test rows -o model")
    assert (result["positive"], result["threshold"]) == (2, -0.9)
    assert result_of("predict model rows -o out")["scores"] == result["test"]


def test_the_baseline_stands_beside_a_useless_score(run):
    result = run(f"{TRAIN} --column age=ignore --column plan=ignore --test test.csv")
    share = (customers(1500, 1)["y"] == "declined").mean()
    assert f" of 1,500), balanced 50.00%; baselines {share:.2%}, 50.00%" in result.stdout
    assert "Test file: the model is no better than one that knows nothing" in result.stderr


@pytest.mark.parametrize("flags", ["", "--model LinearSVC --tune -C 1e-3,1"])
def test_weights_count_in_the_fit_and_in_the_scores(flags, result_of):
    table = customers(600, 0)
    table["w"] = np.where(table["y"] == "bought", 7, 1)
    table.to_csv("train.csv", index=False)
    result = result_of(f"{TRAIN} {flags} --weights W --test train.csv --cv 3 -o model")
    model = wm.load("model")
    assert "w" not in model.get_feature_names_out()
    expected = wm.TableModel(model.estimator).fit(
        table.drop(columns=["w", "y"]), table["y"], sample_weight=table["w"]
    )
    np.testing.assert_allclose(
        model.decision_function(table), expected.decision_function(table), atol=1e-2
    )
    assert result["test"]["accuracy"] == pytest.approx(model.score(table, table["y"], table["w"]))
    assert result["cross_validation"]["recall"] > 0.5


@pytest.mark.parametrize(
    "flags",
    ["--tune -C 1,100 --gamma 1e-4,0.05", "--model NuSVC --tune --gamma 1e-4,0.05 --nu 0.5"],
)
def test_groups_reach_every_level_of_folds(flags, run, result_of):
    rng = np.random.default_rng(0)
    patients = np.arange(40).repeat(4)
    table = pd.DataFrame(rng.normal(size=(40, 30))[patients] + 0.1 * rng.normal(size=(160, 30)))
    table.add_prefix("x").assign(y=patients % 2, patient=patients % 40).to_csv(
        "train.csv", index=False
    )
    leaky = result_of(f"{TRAIN} {flags} --column patient=ignore --cv 4")
    honest = result_of(f"{TRAIN} {flags} --groups patient --cv 4")
    assert leaky["cross_validation"]["accuracy"] > 0.95
    assert not honest["cross_validation"]["headline"]["beats_baseline"]
    assert max(cell["score"] for cell in honest["tuning"]["cells"]) < 0.75
    assert (
        "in the test file and in training"
        in run(f"{TRAIN} --groups patient --test train.csv").stderr
    )


@pytest.mark.parametrize(("inlier", "outlier"), [("ok", "fraud"), (0, 1), (1, -1)])
@pytest.mark.parametrize("is_clean", [False, True])
def test_outliers_are_scored_on_any_labels(inlier, outlier, is_clean, run, result_of):
    rng = np.random.default_rng(0)
    is_odd = np.arange(400) % 10 == 0
    table = pd.DataFrame(rng.normal(size=(400, 4)) * (1 + 6 * is_odd[:, None])).add_prefix("x")
    table["y"] = np.where(is_odd, outlier, inlier)
    table[~(is_odd & is_clean)].to_csv("train.csv", index=False)
    table[is_odd | (np.arange(400) < 20)].to_csv("test.csv", index=False)  # mostly outliers
    flags = f"{TRAIN} --model OneClassSVM --test test.csv --cv 3 --report page"
    assert "flags about half of the rows" in run(flags).stderr
    assert "half" not in run(f"{flags} --nu 0.1").stderr
    scores = result_of(f"{flags} --nu 0.1")["test"]
    assert scores["classes"][0]["rows"] == 40
    assert scores["roc_auc"] > 0.9


def test_models_keep_the_flags_that_the_command_has_too(run):
    run("train train.csv --target age --model Ridge --no-positive -o model")
    run(f"{TRAIN} --model SVCCV --Cs 1, --gammas 0.1, --scoring f1 --positive declined -o model")
    tuner = wm.load("model").estimator_
    assert (tuner.scoring, tuner.positive_) == ("f1", "declined")
    assert tuner.best_score_ > 0.9


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--positive yes", 2, "'yes' is not one of the classes, 'bought', 'declined'"),
        ("--scoring F1_score", 2, "such as 'f1"),
        ("--scoring r2", 2, "r2 cannot score these classes"),
        ("--scoring neg_log_loss", 2, "--probability"),
        ("--scoring roc_auc --threshold auto", 1, "Every threshold has the same"),
        ("--threshold half", 2, "a number or the word auto"),
        ("--threshold nan", 1, "'threshold' parameter"),
        ("--threshold 3 --probability", 1, "a probability"),
        ("--target age --positive 3", 2, "this is regression"),
        ("--target age --scoring f1", 2, "f1 cannot score regression"),
        ("--target age --threshold 1", 1, "for a classifier"),
        (
            "--target id --task classification --scoring f1",
            2,
            "Give --positive, or score by 'f1_macro'",
        ),
        ("--weights noise", 1, "needs a number of 0 or more in each row"),
        ("--weights plan", 1, "have 'gold', 'basic'"),
        ("--weights wait", 1, "no column 'wait'. Give --weights"),
        ("--groups y", 1, "must name different columns"),
        ("--groups plan --cv 3", 1, "at least 3 groups, and there are 2"),
        ("--model OneClassSVM --target id --permutations 9", 1, "outliers that --positive names"),
    ],
)
def test_a_mistake_is_named_before_any_fit(flags, code, message, run, monkeypatch):
    monkeypatch.setattr(wm.TableModel, "fit", lambda *_, **__: pytest.fail("it began to fit"))
    assert message in run(f"{TRAIN} {flags} -o model", code).stderr


def test_kept_columns_are_as_they_were_written(run, write):
    run(f"{TRAIN} -o model")
    ids = ["007", "1.50", "12345678901234567890", "a;b", "=1+1", ""]
    write(
        "new.csv",
        [
            ["id", "age", "noise", "plan", "prediction"],
            *([i, "41.0", "0", "gold", "x"] for i in ids),
        ],
    )
    lines = run("predict model new.csv --keep ID --keep age --keep prediction --scores").stdout
    header, *rows = csv.reader(lines.splitlines())
    assert header == ["prediction", "id", "age", "prediction", "score"]
    assert [row[1:4] for row in rows] == [[i.replace("=", "'="), "41.0", "x"] for i in ids]
    assert "no column 'name'" in run("predict model new.csv --keep name -o out", 1).stderr
    assert not Path("out").exists()


def test_what_is_new_in_a_file_is_counted_over_its_blocks(run, result_of, monkeypatch):
    run(f"{TRAIN} -o model")
    assert result_of("predict model test.csv -o out")["drift"] == []
    table = customers(1500, 1)
    table.loc[[3, 1400], "plan"], table.loc[7, "plan"], table.loc[8, "plan"] = (
        "silver",
        None,
        "GOLD",
    )
    table.loc[[1, 700, 1499], "age"], table.loc[[2, 900], "age"] = 999, np.nan
    table.to_csv("new.csv", index=False)
    monkeypatch.setattr(table_text, "BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(table_style, "SAMPLE_CHARACTERS", 2000)
    drift = result_of("predict model new.csv -o out")["drift"]
    counts = [
        [d[key] for key in ("column", "unseen_categories", "new_gaps", "out_of_range", "examples")]
        for d in drift
    ]
    assert counts == [["age", 0, 2, 3, [999]], ["plan", 2, 1, 0, ["silver"]]]
    assert drift == wm.load("model").drift(table)
    warnings = run("predict model new.csv -o out").stderr
    assert "In column 'age', 3 rows have a value far outside training's" in warnings
    assert "2 rows have a category that training did not: 'silver'; 1 row has a gap" in warnings


@pytest.mark.parametrize(
    "flags",
    [
        "--target y --kernel linear",
        "--target age --model Ridge",
        "--target y --model SVMRFE --n-features-to-select 2",
    ],
)
def test_linear_weights_are_in_the_columns_own_units(flags, run, result_of):
    run(f"train train.csv {flags} -o model")
    [problem], model = result_of("inspect model")["linear_weights"], wm.load("model")
    table = pd.read_csv("test.csv")
    values = pd.get_dummies(table, columns=["plan", "y"], prefix_sep="=")[list(problem["weights"])]
    score = getattr(model, "decision_function", model.predict)(table)
    weights = list(problem["weights"].values())
    np.testing.assert_allclose(
        values.to_numpy(float) @ weights + problem["intercept"], score, atol=1e-8
    )
    assert f"{weights[0]:+.4g}" in run("inspect model").stdout


@pytest.mark.parametrize(
    "flags", ["--target y --threshold -0.5", "--target age", "--target plan --kernel poly"]
)
def test_each_row_gets_its_strongest_reasons(flags, run, monkeypatch):
    run(f"train train.csv {flags} -o model")
    table = customers(12, 1)
    table.to_csv("new.csv", index=False)
    monkeypatch.setattr(reasons, "_WORK_AT_ONCE", 3e4)
    warnings = run("predict model new.csv --explain 9 -o out").stderr
    out, explanation = pd.read_csv("out"), wm.explain(wm.load("model"), table)
    strongest = np.abs(explanation.values).argmax(axis=1)
    assert out["reason 1"].tolist() == explanation.names[strongest].tolist()
    np.testing.assert_allclose(out["effect 1"], explanation.values[range(12), strongest], 1e-3)
    assert out["reason 4"].isna().all()  # the ID, which is no reason
    assert ("sampled" in warnings) == ("poly" in flags)


def test_the_summary_ties_the_effects_to_the_prediction(run, result_of):
    run("train train.csv --target y --threshold -0.5 -o model")
    line = "predict model train.csv --scores --explain 9 -o out"
    key, out = result_of(line), pd.read_csv("out")
    total = key["base"] + out.filter(like="effect").sum(axis=1)
    np.testing.assert_allclose(total, out["score"], atol=5e-3)
    toward_positive = total if key["positive"] == key["classes"][1] else -total
    assert ((toward_positive >= key["threshold"]) == (out["prediction"] == key["positive"])).all()
    assert f"a row's score is {key['base']:.4g}, that of" in run(line).stdout


def test_reasons_of_several_classes_favour_the_predicted_one(run):
    X = np.repeat(np.eye(3), 10, axis=0) * 3 + np.random.default_rng(0).normal(size=(30, 3)) / 9
    wm.io.write_libsvm(X, np.arange(30) // 10, "rows")
    run("train rows -o model")
    run("predict model rows --explain 1 -o out")
    out = pd.read_csv("out")
    assert out["reason 1"].tolist() == [f"feature {label + 1}" for label in out["prediction"]]
    assert (out["effect 1"] > 0).all()
    wm.save(wm.SVC().fit(X, np.arange(30) // 10), "model")
    assert "keeps none" in run("predict model rows --explain 1", 1).stderr


def test_the_report_leads_with_a_plain_sentence(run, result_of):
    scores = result_of(f"{TRAIN} --scoring f1 --threshold auto --test test.csv --report page")[
        "test"
    ]
    page = Path("page").read_text("utf-8")
    lead = page.partition("<header")[2].partition("</header>")[0]
    assert f"finds {scores['recall']:.0%} of those that are “bought”" in lead
    assert "clearly better than knowing nothing" in lead
    assert all(f"<h3>{title}</h3>" in page for title in ("Precision-recall", "ROC", "Calibration"))
    assert page.partition("Which columns matter")[2].partition("<th>")[2].startswith("age<")
    run(f"{TRAIN} --column age=ignore --column plan=ignore --report page")
    assert "never says “bought”" in Path("page").read_text("utf-8")


@pytest.mark.parametrize("model", ["SVR --gamma 0.1", "Ridge"])
@pytest.mark.parametrize(
    "name", ["neg_mean_absolute_percentage_error", "neg_mean_squared_log_error"]
)
def test_a_regressor_is_tuned_in_the_targets_own_units(model, name, result_of):
    result = result_of(
        f"train train.csv --target age --model {model} --scoring {name} --tune --test test.csv"
    )
    best = max(cell["score"] for cell in result["tuning"]["cells"])
    assert best == pytest.approx(result["test"]["headline"]["score"], rel=0.15)
    assert result["tuning"]["measure"] == name


def repeated_noise(n_patients, seed):
    rng, patients = np.random.default_rng(seed), np.arange(n_patients).repeat(4)
    rows = rng.normal(size=(n_patients, 30))[patients] + 0.1 * rng.normal(size=(len(patients), 30))
    return pd.DataFrame(rows).add_prefix("x").assign(y=patients % 2, patient=patients)


@pytest.mark.parametrize(
    "flags",
    ["", "--tune -C 1,3 --gamma 0.03", "--model SVMRFE --kernel rbf --n-features-to-select 29"],
)
def test_groups_reach_the_folds_that_calibrate(flags, result_of):
    repeated_noise(100, 0).to_csv("train.csv", index=False)
    repeated_noise(100, 1).drop(columns="patient").to_csv("test.csv", index=False)
    flags = f"{TRAIN} {flags} --probability --random-state 0 --scoring neg_log_loss --test test.csv"
    assert result_of(f"{flags} --column patient=ignore")["test"]["headline"]["score"] < -0.9
    assert result_of(f"{flags} --groups patient")["test"]["headline"]["score"] > -0.8


def test_the_report_tells_of_a_leak(run):
    repeated_noise(30, 0).to_csv("train.csv", index=False)
    run(f"{TRAIN} --groups patient --test train.csv --report page")
    page = Path("page").read_text("utf-8")
    assert "Do not trust these scores. 30 of" in page
    assert "had not seen" not in page
    assert "so the test score is too good" in page.partition("<h2>Warnings")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cv 3 --probability --scoring neg_log_loss", "A fold has no 'odd' to train on"),
        (
            "--positive odd --scoring roc_auc --decision-function-shape ovo",
            "a score for each class",
        ),
        ("--target plan --cv 300 --scoring roc_auc --permutations 9", "one has no 'gold' to test"),
        ("--model OneClassSVM --positive od", "'od' is not one of the classes"),
        ("--test other.csv", "no column 'age'"),
    ],
)
def test_what_cannot_be_scored_is_known_before_any_fit(flags, message, monkeypatch):
    table = customers(600, 0)
    table.loc[0, "y"] = "odd"
    table.to_csv("train.csv", index=False)
    table.drop(columns="age").to_csv("other.csv", index=False)
    monkeypatch.setattr(KernelMachine, "_fit", lambda *_: pytest.fail("it began to fit"))
    result = CliRunner().invoke(main, f"{TRAIN} {flags} -o model".split(), catch_exceptions=False)
    assert message in result.stderr


def test_a_later_file_is_predicted_whatever_it_lacks_for_scores(run, result_of):
    table = customers(600, 0).assign(w=1.5)
    table.loc[:40, "y"] = "odd"
    table.to_csv("train.csv", index=False)
    run(f"{TRAIN} --weights w --probability --scoring neg_log_loss -o model")
    table[41:].assign(w="").to_csv("new.csv", index=False)
    warnings = run("predict model new.csv -o out").stderr
    assert "cannot be scored by neg_log_loss. They have no 'odd'" in warnings
    assert "The scores ignore it" in warnings
    table[:41].to_csv("new.csv", index=False)
    assert "headline" not in result_of("predict model new.csv -o out")["scores"]


def test_a_threshold_around_a_table_model_predicts_too(run):
    table = customers(600, 0)
    model = wm.Thresholded(wm.TableModel(wm.SVC()), -0.9).fit(table.drop(columns="y"), table["y"])
    wm.save(model, "model")
    run("predict model train.csv --explain 1 -o out")
    assert pd.read_csv("out")["prediction"].tolist() == model.predict(table).tolist()


def test_a_tuner_of_numbered_classes_scores_the_label_1(result_of):
    table = customers(300, 0)
    table.assign(y=np.where(table["y"] == "bought", 2, 1)).to_csv("train.csv", index=False)
    flags = f"{TRAIN} --scoring f1 -o model"
    assert result_of(f"{flags} --model SVCCV --Cs 1, --gammas 1,")["positive"] == 1
    assert result_of(flags)["positive"] == 2
