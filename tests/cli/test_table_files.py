"""A table gives the same model however it was saved, or a message that names the cause."""

import gzip
from pathlib import Path

import duckdb
import openpyxl
import pytest

from widemargin import load
from widemargin.io import table_style, table_text, tables


@pytest.fixture
def coefficients(run):
    def coefficients(name, flags="--target Species"):
        run(f"train '{name}' {flags} --model LeastSquaresClassifier -o model.wm")
        return load("model.wm").estimator_.coef_.tolist()

    return coefficients


@pytest.fixture
def clean(coefficients, write, plants):
    return coefficients(write("clean.csv", plants))


def cells(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def commas(rows):
    return cells(rows, lambda cell: cell.replace(".", ","))


def quoted(rows):
    return cells(rows, '"{}"'.format)


def heights(rows, change):
    return [rows[0]] + [[r[0], r[1] if r[1] == "?" else change(r[1]), *r[2:]] for r in rows[1:]]


SAVED_AS = {
    "semicolons": lambda rows: (rows, {"separator": ";"}),
    "tabs": lambda rows: (rows, {"separator": "\t"}),
    "bars": lambda rows: (rows, {"separator": "|"}),
    "spaces after commas": lambda rows: (rows, {"separator": ", "}),
    "decimal commas": lambda rows: (commas(rows), {"separator": ";"}),
    "quoted decimal commas": lambda rows: (quoted(commas(rows)), {}),
    "byte-order mark": lambda rows: (quoted(rows), {"start": "\ufeff"}),
    "CRLF": lambda rows: (rows, {"end": "\r\n"}),
    "CR": lambda rows: (rows, {"end": "\r"}),
    "upper-case header": lambda rows: ([[name.upper() for name in rows[0]], *rows[1:]], {}),
    "empty rows": lambda rows: ([[], *rows[:9], [], [""] * 5, [" "], *rows[9:], []], {}),
    "title": lambda rows: (rows, {"start": "Plants, 2020\nby the river\n\n"}),
    "padded title": lambda rows: (rows, {"start": "Plants,,,,\n,,,,\n"}),
    "all at once": lambda rows: (
        commas(rows),
        {"separator": ";", "start": "\ufeffPlants, 2020\r\n\r\n", "end": "\r\n"},
    ),
    "Excel's hint": lambda rows: (rows, {"separator": ";", "start": "sep=;\n"}),
    "trailing separator": lambda rows: (rows, {"end": ",\n"}),
    "footnote": lambda rows: ([*rows, ["Source: the survey"]], {}),
    "totals": lambda rows: ([*rows, ["", "TOTAL:", "912.5", "", "60"]], {}),
    "repeated header": lambda rows: ([*rows[:30], rows[0], *rows[30:]], {}),
    "index column": lambda rows: ([[str(n or ""), *row] for n, row in enumerate(rows)], {}),
    "units": lambda rows: (heights(rows, "{} cm".format), {}),
    "currency": lambda rows: (heights(rows, "${}".format), {}),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_model_with_no_flag(way, coefficients, clean, write, plants):
    rows, options = SAVED_AS[way](plants)
    assert coefficients(write("other.csv", rows, **options)) == clean


def test_a_respelt_label_is_named(run, write, plants):
    plants[5][4] = "Bbbb."
    message = run(f"train {write('a.csv', plants)} --target species -o m.wm").stderr
    assert "'Bbbb.', 'bbbb' as different classes" in message


def test_total_may_be_a_value(result_of, write):
    rows = [["loss", "x"], *([["partial", "total"][n % 2], f"{n}.5"] for n in range(10))]
    result = result_of(f"train {write('a.csv', rows)} --target loss --model Perceptron -o m.wm")
    assert result["training"]["rows"] == 10


def test_decimal_commas_in_every_cell(coefficients, write):
    rows = [["x", "Species"], *([f"{n}.5", f"{n % 2}.0"] for n in range(9))]
    assert coefficients(write("a.csv", commas(rows), ";")) == coefficients(write("b.csv", rows))


def test_a_wide_table(coefficients, write):
    rows = [[*(f"{n * j % 7}.5" for j in range(600)), "ab"[n % 2]] for n in range(6)]
    found = coefficients(write("a.csv", rows), "--target 601")
    assert coefficients(write("b.csv", commas(rows), ";"), "--target 601") == found
    assert len(load("model.wm").columns_) == 600


def test_an_apostrophe_is_no_quote(result_of, write, plants):
    plants[3][3], plants[50][3] = "'t Zand", "Hawai'"
    result = result_of(f"train {write('a.csv', plants)} --target species --model Perceptron --cv 2")
    assert result["training"]["rows"] == 60


def test_other_formats(coefficients, clean, plants, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 35)
    monkeypatch.setattr(table_style, "SAMPLE_CHARACTERS", 100)
    monkeypatch.setattr(table_text, "BLOCK_CHARACTERS", 100)
    Path("packed.csv.gz").write_bytes(gzip.compress(Path("clean.csv").read_bytes()))
    duckdb.read_csv("clean.csv", na_values="?").write_parquet("table.parquet")
    Path("table.parquet").rename("table[1].parquet")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Plants"], [], *cells(plants, lambda cell: float(cell) if "." in cell else cell)]:
        sheet.append(row)
    book.save("table.xlsx")
    assert coefficients("packed.csv.gz") == coefficients("table[1].parquet") == clean
    assert coefficients("table.xlsx", "--target species --sheet data") == clean


def test_a_table_without_a_header(run, coefficients, clean, write, plants):
    assert coefficients(write("bare.csv", plants[1:]), "--target 5") == clean
    write("new.csv", [row[:4] for row in plants[1:]])
    assert run("predict model.wm new.csv").stdout == run("predict model.wm bare.csv").stdout


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_its_flag(encoding, run, coefficients, clean, write, plants):
    write("other.csv", plants, encoding=encoding)
    assert "--encoding" in run("train other.csv --target species -o m", code=1).stderr
    assert coefficients("other.csv", f"--target species --encoding {encoding}") == clean


def test_an_ambiguous_number_needs_its_flag(run, coefficients, write, plants):
    write("masses.csv", commas([row[2:] for row in plants]), ";")
    message = run("train masses.csv --target species --model Perceptron -o m", code=1).stderr
    assert "'mass'" in message
    assert "--decimal" in message
    for mark, low, high in ((",", 2, 3), (".", 2000, 3000)):
        coefficients("masses.csv", f"--target species --decimal {mark}")
        assert low < load("model.wm").columns_[0].mean < high


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "has no rows"),
        ("a.csv", b"x,Species\n", "has no rows"),
        ("a.csv", b"x,Species\n1,a\n2,b\n3,a,4\n4,b\n", "line 4 has 3 cells"),
        ("a.csv", b"x,y\n1,a\n2,b\n", "no column 'Species'"),
        ("a.csv", b"Species\na\nb\n", "no column but the target"),
        ("a.csv", b"x,Species\n1,\n2,\n", "empty in every row"),
        ("a.csv", b"x,Species\n1,a\n1,b\n", "No column is left"),
        ("a.csv", b"x,Species\n" + b"1,a\n" * 3000 + b'2,"b\n3,a\n', "line 3002: a quote"),
        ("a.csv", b"x,Species\n1," + b"a" * 2000, "line 2 is longer than the limit"),
        ("a.xlsx", b"x,Species\n1,a\n", "cannot be read as xlsx"),
        ("a.parquet", b"x,Species\n1,a\n", "cannot be read as Parquet"),
        (
            "a.csv",
            b"x,Species\n" + b"1,a\n" * 70_000 + b'2,"b \\"c\\""\n',
            "backslash before a quote",
        ),
        ("a.csv", b'"x","Species"\n' + b'"1","a"\n' * 30 + b'"2","5" disk"\n', "line 32: a quote"),
        ("a.arff", b"% Weka\n@RELATION a\n@attribute x real\n@data\n1,a\n", "ARFF"),
        ("a.xls", b"x", "save it as .xlsx"),
        ("a.csv.xz", b"x,Species\n1,a\n", "not a valid archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_named(name, content, cause, run, monkeypatch):
    monkeypatch.setattr(table_text, "MAX_LINE_BYTES", 1000)
    Path(name).write_bytes(content)
    assert cause in run(f"train {name} --target Species --model Perceptron -o m", code=1).stderr
    assert [path.name for path in Path().iterdir()] == [name]
