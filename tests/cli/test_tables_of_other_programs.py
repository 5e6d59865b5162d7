"""Tables as pandas, Excel, R, Orange, Weka and Spark write them."""

import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from widemargin import load

FLAGS = "--model LeastSquaresClassifier -o model.wm"


@pytest.fixture
def columns(run):
    """The names and kinds of the columns that a model uses."""

    def columns(name, flags="--target y"):
        run(f"train {name} {flags} {FLAGS}")
        return {column.name: column.kind for column in load("model.wm").columns_ if column.width}

    return columns


@pytest.fixture
def scores(run):
    def scores(name, model="model.wm"):
        lines = run(f"predict {model} {name} --scores").stdout
        return pd.read_csv(io.StringIO(lines))["score"].to_numpy()

    return scores


def write_csv(name, rows, **dialect):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def write_xlsx(name, rows, number_format="General"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.number_format = number_format
    book.save(name)
    return name


def labelled(values):
    return [["x", "y"], *([value, "ab"[2 * n >= len(values)]] for n, value in enumerate(values))]


def test_the_quote_is_the_double_one(columns):
    films = [["Alien", "horror", "a"], ["Heat", "crime, drama", "b"]] * 100
    write_csv("a.csv", [["title", "genre", "y"], *films, ["'Salem'", "horror", "a"]])
    assert columns("a.csv") == {"title": "category", "genre": "category"}
    assert load("model.wm").columns_[1].levels == ("crime, drama", "horror")


def test_typed_cells_are_never_parsed_as_text(columns, scores):
    columns(write_csv("a.csv", labelled(["1,5", "2,25", "7,5", "8,25"]), delimiter=";"))
    expected = scores(write_csv("b.csv", labelled(["1,125", "2,375", "8,125"]), delimiter=";"))
    assert np.sign(expected).tolist() == [-1, -1, 1]
    pd.DataFrame({"x": [1.125, 2.375, 8.125]}).to_parquet("b.parquet")
    for name in ("b.parquet", write_xlsx("b.xlsx", labelled([1.125, "2,375", 8.125]))):
        np.testing.assert_array_equal(scores(name), expected)


def test_typed_cells_are_not_ambiguous(columns):
    columns(write_xlsx("a.xlsx", labelled([1.819, 250, 120, "n/a"])))
    assert load("model.wm").columns_[0].fill == 120


@pytest.mark.parametrize("top", [90, 2, 400])
@pytest.mark.parametrize("trained_on", ["a.csv", "a.xlsx"])
def test_a_percentage_is_the_same_as_text_and_as_a_format(trained_on, top, columns, scores):
    percents = np.linspace(top / 10, top, 10)
    write_csv("a.csv", labelled([f"{value:g}%" for value in percents]))
    write_xlsx("a.xlsx", labelled(percents / 100), "0.0%")
    columns(trained_on)
    assert np.sign(scores("a.csv")).tolist() == [-1] * 5 + [1] * 5
    np.testing.assert_allclose(scores("a.xlsx"), scores("a.csv"))


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_model_that_saw_no_percent_sign_goes_by_its_scale(unit, columns, scores):
    """So do the models of format 1, which did not record the sign."""
    percents = np.arange(10, 100, 10)
    columns(write_csv("plain.csv", labelled(percents * unit)))
    write_csv("a.csv", labelled([f"{value}%" for value in percents]))
    for name in ("a.csv", write_xlsx("a.xlsx", labelled(percents / 100), "0%")):
        np.testing.assert_allclose(scores(name), scores("plain.csv"))


def test_a_target_in_percent(run, result_of):
    write_csv("a.csv", [["y", "x"], *([f"{10 * n}%", n + 0.5] for n in range(10))])
    write_xlsx("a.xlsx", [["y", "x"], *([n / 10, n + 0.5] for n in range(10))], "0%")
    assert result_of("train a.csv --target y --model Ridge --test a.xlsx")["test"]["r2"] > 0.9


@pytest.mark.parametrize("way", ["to_parquet", "to_csv", "to_excel"])
@pytest.mark.parametrize("index", [None, "number"])
def test_a_stored_index_is_no_feature(way, index, result_of, run):
    noise = pd.DataFrame({"x": np.random.default_rng(0).normal(size=3000)})
    frame = noise.assign(y=np.arange(3000) // 1500).sample(500, random_state=0)
    name = {"to_parquet": "a.parquet", "to_csv": "a.csv", "to_excel": "a.xlsx"}[way]
    getattr(frame.rename_axis(index if way == "to_parquet" else None), way)(name)
    assert (
        result_of(f"train {name} --target y --cv 5 {FLAGS}")["cross_validation"]["accuracy"] < 0.6
    )
    noise.to_csv("new.csv", index=False)
    assert len(run("predict model.wm new.csv").stdout.split()) == 3001


def test_a_stored_index_can_be_the_target(columns):
    pd.DataFrame({"x": [0.5, 1, 2, 3], "y": list("aabb")}).set_index("y").to_parquet("a.parquet")
    assert columns("a.parquet") == {"x": "number"}


def test_lists_of_numbers_are_that_many_features(columns, scores):
    vectors = np.random.default_rng(0).normal(size=(30, 3))
    vectors[4] = np.nan
    frame = pd.DataFrame(vectors, columns=["v[0]", "v[1]", "v[2]"]).assign(y=list("ab") * 15)
    frame.to_csv("a.csv", index=False)
    lists = [None if np.isnan(row).any() else row for row in vectors]
    frame[["y"]].assign(v=lists).to_parquet("a.parquet")
    assert columns("a.parquet") == dict.fromkeys(frame.columns[:3], "number")
    np.testing.assert_array_equal(scores("a.parquet"), scores("a.csv"))


@pytest.mark.parametrize("flag", ["", "--header"])
@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("row_name", ['"{}"', '"car {}"'])
def test_r_leaves_the_row_names_without_a_header(row_name, separator, flag, result_of, write):
    rows = [
        [row_name.format(n + 1), f"{n % 5}.5", f"{n % 3}", f'"{"ab"[n % 2]}"'] for n in range(12)
    ]
    write("a.txt", [['"x"', '"z"', '"y"'], *rows], separator)
    result = result_of(f"train a.txt --target y {flag} {FLAGS}")
    assert [column["kind"] for column in result["columns"]] == ["ignore", "number", "number"]
    assert result["training"]["rows"] == 12


@pytest.mark.parametrize("roles", [["", "", "class"], ["", "", ""]])
@pytest.mark.parametrize("types", [["c", "c", "d"], ["continuous", "continuous", "a b"]])
def test_orange_declares_its_columns_under_the_header(types, roles, columns, write):
    rows = [[f"{n % 5}.5", f"{n % 3}", "ab"[n % 2]] for n in range(12)]
    assert columns(write("a.tab", [["x", "z", "y"], types, roles, *rows], "\t")) == {
        "x": "number",
        "z": "number",
    }
    assert load("model.wm").classes_.tolist() == ["a", "b"]


def test_columns_aligned_by_spaces_before_a_tab(run, columns):
    lines = [f'{10 + n / 10:<6} {n % 3}   {n % 2 + 7}\t"car x {"ab"[n % 2]}"\n' for n in range(12)]
    Path("cars.data").write_text("".join(lines))
    assert "--separator space" in run(f"train cars.data --target 1 {FLAGS}", code=1).stderr
    found = columns("cars.data", "--target 2 --separator space")
    assert found == {"column 1": "number", "column 3": "number", "column 4": "category"}


@pytest.mark.parametrize(("labels", "classes"), [(["-1", "1"], [-1, 1]), (["n", "y"], ["n", "y"])])
def test_labels_in_apostrophes(labels, classes, run, write):
    write("a.csv", [["x", "y"], *([f"{n}.5", f"'{labels[n // 5]}'"] for n in range(10))])
    run(f"train a.csv --target y --class-weight {labels[0]}=1,{labels[1]}=40 -o model.wm")
    model = load("model.wm")
    assert (model.classes_.tolist(), model.estimator_.class_weight_.tolist()) == (classes, [1, 40])


def test_spark_escapes_a_quote_with_a_backslash(columns):
    Path("a.csv").write_text("x,y\n" + '"a \\"b\\", c",a\nplain,b\n' * 5)
    columns("a.csv")
    assert load("model.wm").columns_[0].levels == ('a "b", c', "plain")


def test_a_hidden_sheet_is_passed_over(columns):
    book = openpyxl.load_workbook(write_xlsx("a.xlsx", labelled([0.5, 1, 2, 3])))
    book.create_sheet("Lookup", 0).sheet_state = "hidden"
    book.active = 1
    book.save("a.xlsx")
    assert columns("a.xlsx") == {"x": "number"}


def test_a_formula_without_a_value_is_named(run, columns):
    write_xlsx("a.xlsx", labelled([0.5, None, 2, "=A2*2"]), "0.0")
    assert "cell A5 has a formula" in run(f"train a.xlsx --target y {FLAGS}", code=1).stderr
    assert columns(write_xlsx("b.xlsx", labelled([0.5, None, 2, 3]), "0.0")) == {"x": "number"}


@pytest.mark.parametrize("header", [[], [["y", "text"]]])
@pytest.mark.parametrize(
    "messages",
    [
        ["win a prize now"],
        [
            "see you at home",
            "win a prize, now",
            '"win" now; a prize, a prize, yes',
            "Total, at home",
        ],
        ["well, see you at home", "so, win a prize now"],
    ],
)
def test_one_message_to_a_line(messages, header, run, write):
    texts = [
        [["ham", "spam"][n % 2], f"{['see you at home', 'win a prize now'][n % 2]} {n + 10}"]
        for n in range(30)
    ]
    write("sms.txt", header + texts, "\t")
    run("train sms.txt --target 1 --model LinearSVC -o model.wm")
    Path("new.txt").write_text("\n".join(messages) + "\n")
    expected = ["spam" if "win" in message else "ham" for message in messages]
    assert run("predict model.wm new.txt").stdout.split()[1:] == expected
    assert "100.00% (30 of 30)" in run("predict model.wm sms.txt").stderr


@pytest.fixture
def two_numbers(columns):
    columns(
        write_csv("a.csv", [["x", "z", "y"], *([n - 2.5, n % 2, "ab"[n > 2]] for n in range(6))])
    )


@pytest.mark.parametrize("body", ["3.5,0.1,7\n-1.2,0.2,7\n4.1,0.3,7", "1,250.5,0.1"])
def test_a_cell_too_many_is_not_taken_for_a_row_name(body, two_numbers, run):
    Path("b.csv").write_text(f"x,z\n{body}\n")
    assert "3 cells, but the header has 2" in run("predict model.wm b.csv", code=1).stderr


def test_r_may_write_a_single_row(two_numbers, scores):
    Path("b.txt").write_text('"x" "z"\n"1" 2.5 0\n')
    assert scores("b.txt") == scores(write_csv("c.csv", [["x", "z"], [2.5, 0]]))


def test_a_closing_separator_shifts_no_column(two_numbers, scores):
    Path("b.csv").write_text("x,z\n3,0,\n1,1,\n2,0,\n")
    clean = write_csv("c.csv", [["x", "z"], [3, 0], [1, 1], [2, 0]])
    np.testing.assert_array_equal(scores("b.csv"), scores(clean))


@pytest.mark.parametrize(("rows", "is_named"), [("1,0\n,\n2,0", True), ("1,0\n2,0\n,", False)])
def test_a_row_of_gaps_that_puts_predictions_out_of_line_is_named(rows, is_named, two_numbers, run):
    Path("b.csv").write_text(f"x,z\n{rows}\n")
    assert ("only empty cells" in run("predict model.wm b.csv").stderr) == is_named


def test_a_named_index_is_reported_and_can_be_asked_for(run, columns):
    frame = pd.DataFrame({"x": [0.5, 1, 2, 3], "z": [1.5, 1, 4, 3], "y": list("aabb")})
    frame.set_index("z").to_parquet("a.parquet")
    assert "'z' is the index" in run(f"train a.parquet --target y {FLAGS}").stderr
    assert list(columns("a.parquet", "--target y --column z=number")) == ["x", "z"]
    frame.set_index("y").to_parquet("b.parquet")
    assert "4 of 4" in run("predict model.wm b.parquet").stderr


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda frame, name: frame.set_index("y", append=True).swaplevel().to_csv(name)),
        ("a.csv", lambda frame, name: frame.sample(600, replace=True, random_state=0).to_csv(name)),
        ("a.xlsx", lambda frame, name: frame.to_excel(name, startcol=1, startrow=2)),
    ],
)
def test_an_index_is_no_feature_wherever_it_stands(name, save, columns):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=900), "y": range(900)})
    save(frame.assign(y=frame.y // 450).sample(100, random_state=0), name)
    assert columns(name) == {"x": "number"}


def test_names_that_are_numbers(columns, scores):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3))).round(4)
    frame.assign(y=list("ab") * 10).rename(columns={"y": 3}).to_csv("a.csv", index=False)
    assert list(columns("a.csv", "--target 3")) == ["0", "1", "2"]
    frame[[2, 0, 1]].to_csv("b.csv", index=False)
    frame.to_excel("b.xlsx", index=False)
    for name in ("b.csv", "b.xlsx"):
        np.testing.assert_allclose(scores(name), scores("a.csv"))


def test_a_table_with_another_header_is_not_taken_for_messages(run, columns):
    columns(write_csv("a.csv", labelled([f"see you at {n + 10}" for n in range(30)])))
    Path("b.csv").write_text("id,message\n1,see you\n2,at home\n")
    assert "no column 'x'" in run("predict model.wm b.csv", code=1).stderr


def test_fractions_for_a_model_of_percentages_are_named(run, columns):
    columns(write_csv("a.csv", labelled([f"{10 * n}%" for n in range(10)])))
    pd.DataFrame({"x": [0.2, 0.8]}).to_parquet("b.parquet")
    pd.DataFrame({"x": [20, 80]}).to_parquet("c.parquet")
    assert "learnt 80% as 80" in run("predict model.wm b.parquet").stderr
    assert "learnt" not in run("predict model.wm c.parquet").stderr


def test_another_unit_is_refused(run, columns, scores):
    columns(write_csv("a.csv", labelled([f"{n}.5 kg" for n in range(10)])))
    assert scores(write_csv("b.csv", labelled(["0.5 KG", "9.5 KG"])))[0] == scores("a.csv")[0]
    write_csv("c.csv", labelled(["500 g", "9500 g"]))
    assert "learnt it in 'kg'" in run("predict model.wm c.csv", code=1).stderr


def test_categories_in_another_spelling_are_named(run, columns):
    columns(write_csv("a.csv", labelled([False] * 10 + [True] * 10)))
    write_csv("b.csv", labelled([0] * 10 + [1] * 10))
    assert "often holds '0', '1'" in run("predict model.wm b.csv").stderr


@pytest.mark.parametrize(("then", "now"), [",.", ".,"])
def test_the_mark_of_training_makes_no_thousands_of_small_numbers(then, now, columns, scores):
    def saved(name, texts, mark):
        return write_csv(name, labelled([text.replace(".", mark) for text in texts]), delimiter=";")

    columns(saved("a.csv", ["1.5", "2.25", "7.5", "8.25"], then))
    expected = scores(saved("b.csv", ["1.1250", "8.1250"], then))
    np.testing.assert_array_equal(scores(saved("c.csv", ["1.125", "8.125"], now)), expected)


def test_orange_may_leave_its_types_blank(columns, write):
    rows = [[f"{n % 5}.5", f"{n % 3}", "ab"[n % 2]] for n in range(12)]
    columns(write("a.tab", [["x", "z", "y"], ["", "", ""], ["", "", "class"], *rows], "\t"))
    assert load("model.wm").classes_.tolist() == ["a", "b"]
