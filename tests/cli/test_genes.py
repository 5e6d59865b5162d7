"""Features in rows, labels in another file, and the panel that a selector chooses."""

import numpy as np
import pandas as pd
import pytest

import widemargin as wm

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

SAMPLES = [f"S-{number}" for number in range(40)]
IS_ILL = np.arange(40) % 2 == 1
LABELS = pd.DataFrame({"sample": SAMPLES, "status": np.where(IS_ILL, "ill", "well")})
GENES = pd.DataFrame(
    (
        np.random.default_rng(0).normal(size=(60, 40))
        + 6 * np.outer(np.isin(range(60), [7, 31]), IS_ILL)
    ).round(3),
    pd.Index([f"gene{number}" for number in range(60)], name="gene"),
    SAMPLES,
)
TRAIN = "train genes.csv --transpose --labels labels.csv"
RFE = "--model SVMRFE --step halve"


@pytest.fixture(autouse=True)
def files(run):
    GENES.to_csv("genes.csv")
    LABELS.sample(frac=1, random_state=0).to_csv("labels.csv", index=False)


def test_one_command_names_the_panel(run, result_of):
    result = result_of(f"{TRAIN} {RFE} --n-features-to-select 2 -o model --report page")
    expected = [{"name": name, "frequency": 1, "in_model": True} for name in ("gene7", "gene31")]
    assert result["selected"] == result_of("inspect model")["selected"] == expected
    assert result["cross_validation"]["headline"]["low"] > 0.75
    assert "gene31  chosen in 100% of the folds" in run("inspect model").stdout
    with open("page", encoding="utf-8") as page:
        assert "gene31" in page.read().partition("Chosen features")[2].partition("</section>")[0]
    run("predict model genes.csv -o out")
    out = pd.read_csv("out")
    assert out["sample"].tolist() == SAMPLES
    assert out["prediction"].tolist() == wm.load("model").predict(GENES.T).tolist()
    assert (
        result_of("predict model genes.csv --labels labels.csv -o out")["scores"]["correct"] >= 39
    )


def test_tuning_chooses_c_with_the_count(result_of):
    result = result_of(f"{TRAIN} {RFE} --tune -C 0.01,1 --cv 3 -o model")
    assert set(result["tuning"]["best"]) == {"C"}
    assert set(result["best_parameters"]) == {"C", "n_features_to_select"}
    assert {choice["C"] for choice in result["cross_validation"]["choices"]} <= {0.01, 1}
    assert result["tuning"]["best"]["C"] == wm.load("model").estimator_.estimator_.C


def test_noise_with_repeated_patients_is_chance(run, result_of):
    rng, patients = np.random.default_rng(0), np.arange(10).repeat(4)
    noise = rng.normal(size=(60, 10))[:, patients] + 0.1 * rng.normal(size=(60, 40))
    pd.DataFrame(noise, GENES.index, SAMPLES).to_csv("genes.csv")
    LABELS.assign(status=patients % 2, patient=patients).to_csv("labels.csv", index=False)
    assert result_of(f"{TRAIN} {RFE} --target status")["cross_validation"]["accuracy"] > 0.9
    assert "better than one that knows nothing" in run(f"{TRAIN} {RFE} --groups patient").stderr
    scores = result_of(f"{TRAIN} --kernel linear --groups patient --permutations 39")
    assert scores["cross_validation"]["p_value"] > 0.05


def test_a_real_signal_passes_the_permutation_test(result_of):
    scores = result_of(f"{TRAIN} --kernel linear --scoring f1 --permutations 39")[
        "cross_validation"
    ]
    assert scores["p_value"] == 1 / 40


def save_as(form):
    match form:
        case "rows":
            GENES.T.rename_axis("ID").to_csv("genes.csv")
            return "genes.csv --labels labels.csv"
        case "label row":
            pd.concat([LABELS.set_index("sample").T, GENES]).to_csv("genes.csv")
            return "genes.csv --transpose --target status"
        case "numbered":
            GENES.set_axis(range(1, 41), axis=1).to_csv("genes.csv")
            LABELS.assign(sample=range(1, 41)).to_csv("labels.csv", index=False, header=False)
        case "from R":
            named = GENES.rename(columns=lambda name: name.replace("-", "."))
            named.to_csv("genes.csv", sep="\t", index_label=False)
        case "annotated":
            table = GENES.reset_index()
            table.insert(0, "description", "a protein")
            table.insert(3, "call", "P")
            table.to_csv("genes.csv", index=False)
        case "decimal comma":
            GENES.to_csv("genes.csv", sep=";", decimal=",")
        case "trailing separator":
            LABELS.assign(**{"": ""}).to_csv("labels.csv", index=False)
        case "sheet":
            GENES.to_excel("genes.xlsx")
            LABELS.iloc[:, ::-1].to_excel("labels.xlsx", index=False)
            return "genes.xlsx --transpose --labels labels.xlsx"
        case "parquet":
            GENES.to_parquet("genes.parquet")
            return "genes.parquet --transpose --labels labels.csv"
    return TRAIN.removeprefix("train ")


@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "rows",
        "label row",
        "numbered",
        "from R",
        "annotated",
        "decimal comma",
        "trailing separator",
        "sheet",
        "parquet",
    ],
)
def test_each_way_of_saving_gives_the_same_model(form, run):
    run(f"train {save_as(form)} --kernel linear -o model")
    model, expected = (
        wm.load("model"),
        wm.TableModel(wm.SVC(kernel="linear")).fit(GENES.T, LABELS["status"]),
    )
    assert model.get_feature_names_out().tolist() == GENES.index.tolist()
    np.testing.assert_allclose(
        model.decision_function(GENES.T), expected.decision_function(GENES.T), atol=1e-9
    )


def test_samples_that_do_not_match_are_named(run):
    LABELS.replace({"S-3": "S-300"}).to_csv("labels.csv", index=False)
    result = run(f"{TRAIN} -o model")
    assert "labels.csv has no row for 'S-3' of genes.csv" in result.stderr
    assert "genes.csv has no sample 'S-300'" in result.stderr
    assert " of 39)" in result.stdout


@pytest.mark.parametrize(
    ("labels", "line", "message"),
    [
        (LABELS.assign(sample=range(100, 140)), TRAIN, "are 'S-0', 'S-1', 'S-2' and 37 more, but"),
        (LABELS, "train genes.csv --labels labels.csv", "give --transpose"),
        (LABELS.assign(age=3), TRAIN, "Give --target: labels.csv has 'sample', 'status', 'age'"),
        (LABELS, f"{TRAIN} --target stage", "labels.csv has no column 'stage'"),
        (LABELS, f"{TRAIN} --groups patient", "labels.csv has no column 'patient'"),
        (pd.concat([LABELS, LABELS[:1].assign(status="ill")]), TRAIN, "disagree for 'S-0'"),
        (LABELS[["status"]], TRAIN, "needs two columns"),
        (LABELS, "train labels.csv --transpose --target status", "no column of numbers"),
        (LABELS, f"{TRAIN} --report labels.csv", "would overwrite"),
    ],
)
def test_mismatched_files_are_refused(labels, line, message, run):
    labels.to_csv("labels.csv", index=False)
    assert message in run(f"{line} -o model", 1).stderr


@pytest.mark.parametrize("first_row", [0, 1])
def test_row_numbers_do_not_pass_for_numbered_samples(first_row, run, result_of):
    GENES.set_axis(range(1, 41), axis=1).to_csv("genes.csv")
    labels = LABELS.assign(sample=range(1, 41)).sample(frac=1, random_state=0)
    labels.set_axis(range(first_row, 40 + first_row)).to_csv("labels.csv")
    assert result_of(f"{TRAIN} --target status --cv 3")["cross_validation"]["accuracy"] > 0.8
    labels.assign(order=range(1, 41)).to_csv("labels.csv", index=False)
    assert "Which of 'sample', 'order'" in run(f"{TRAIN} --target status --cv 3", 1).stderr


def test_a_later_file_needs_only_the_panel(run):
    run(f"{TRAIN} {RFE} --n-features-to-select 2 -o model")
    GENES.loc[["gene31", "gene7"]].to_csv("panel.csv")
    whole = run("predict model genes.csv --scores").stdout
    assert run("predict model panel.csv --scores").stdout == whole
    GENES.loc[["gene31", "gene8"]].to_csv("panel.csv")
    assert "no column 'gene7'." in run("predict model panel.csv", 1).stderr
