"""Traces, margins and certificates as tables, in text and in HTML."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import datasets

from widemargin import SVC, margins
from widemargin.certificate import Certificate, worst_of
from widemargin.discriminant import Perceptron, Trace
from widemargin.printing import Column, Table

X, y = datasets.make_blobs(90, centers=[(0, 0), (2, 0), (1, 2)], random_state=0)


def cells(result):
    """The title and the lines of cells, which the text and the HTML must agree on."""
    title, *lines = str(result).splitlines()
    table = ElementTree.fromstring(result._repr_html_())
    from_html = [[cell.text for cell in row] for row in table.iter("tr")]
    assert table.find("caption").text == title
    assert [re.split(r"\s{2,}", line.strip()) for line in lines] == from_html
    return title, from_html


def test_columns_are_aligned_and_share_a_format():
    columns = [
        Column("name", ["a", "longer"]),
        Column("n", np.array([5, 1200])),
        Column("x", [-1e-17, 12.5]),
        Column("tiny", [2e-9, None], digits=2),
        Column("noise", [1e-13, 0.0], scale=1),
        Column("odd", [np.inf, np.nan]),
    ]
    assert Table("Title", columns).text().splitlines() == [
        "Title",
        "name       n      x     tiny  noise  odd",
        "a          5   0.00  2.0e-09  0.000  inf",
        "longer  1200  12.50  unknown  0.000  nan",
    ]


@pytest.mark.parametrize(("n_rows", "n_lines"), [(0, 2), (20, 22), (21, 13), (10**9, 13)])
def test_long_table_shows_its_ends(n_rows, n_lines):
    lines = Table("Title", [Column("row", range(n_rows))]).text().splitlines()
    assert len(lines) == n_lines
    if n_rows > 20:
        assert lines[7] == f"... {n_rows - 10:,} rows left out ..."
        assert list(map(int, lines[2:7] + lines[8:])) == [*range(5), *range(n_rows - 5, n_rows)]


def test_text_stays_text_in_html():
    labels = np.array(["<b>", "a&b", '"c"'])
    traces = Perceptron(trace=True, pocket=True, max_iter=2).fit(X, labels[y]).trace_
    names = [line[1] for line in cells(traces)[1][1:]]
    assert names == [f"class {label} against the rest" for label in sorted(labels)]
    assert "<i>" not in Table("<i>", [Column("<i>", ["<i>"])]).html()


@pytest.mark.parametrize("mode", ["single", "batch"])
def test_trace_prints_its_entries(mode):
    trace = Perceptron(trace=True, pocket=True, mode=mode, max_iter=30).fit(X, y == 0).trace_
    title, (headings, first, *_, last) = cells(trace)
    assert repr(trace) == str(trace)
    assert title == f"Trace of {trace.steps[-1]} updates"
    assert headings == ["update", "row", "errors", "criterion", "w[0]", "w[1]", "b"]
    assert (first[1], last[1]) == ("start", "batch" if mode == "batch" else str(trace.rows[-1]))
    expected = [trace.errors[-1], trace.criterion[-1], *trace.weights[-1]]
    np.testing.assert_allclose(np.array(last[2:], float), expected, atol=0.005)


def test_wide_weights_are_shortened():
    trace = Trace(np.array([0]), np.arange(1001.0)[None], np.ones(1), np.ones(1, int))
    headings, line = cells(trace)[1]
    assert headings[3:] == ["w[0]", "w[1]", "w[2]", "...", "w[999]", "b"]
    assert line[-3:] == ["...", "999.00", "1000.00"]


def test_several_traces_print_a_line_each():
    traces = Perceptron(trace=True, pocket=True, multi_class="ovo", max_iter=3).fit(X, y).trace_
    lines = cells(traces)[1]
    assert repr(traces) == str(traces)
    assert len(lines) == 4
    last = traces[2]
    assert lines[3][:4] == ["2", "class 1 against 2", str(last.steps[-1]), str(last.errors[-1])]


def test_margins_print_what_is_known_of_the_rows():
    rows, labels = [[-3], [-2], [-1], [1], [2], [3], [4]], [0, 0, 0, 1, 1, 1, 0]
    model = SVC(kernel="linear", tol=1e-8).fit(rows, labels)
    title, lines = cells(found := margins(model, rows, labels))
    assert repr(found) == str(found)
    assert title == "Margins of 7 rows: 1 outside, 2 on, 3 inside, 1 misclassified"
    assert lines[-1] == ["6", "-1.400", "-3.500", "2.400", "misclassified", "1.000", "0.000"]
    assert cells(margins(model, [[0]], [0]))[1][0][-1] == "role"


def test_certificate_prints_its_parts_under_the_worst():
    good = Certificate(True, "optimal", 1e-5, 2.0, 1.99998, 1e-5)
    bad = Certificate(False, "max_time", None, None, None, None)
    title, (headings, *lines) = cells(worst_of([good, bad]))
    assert title == "Certificate of 2 problems, of which 1 converged"
    assert headings == ["part", "converged", "status", "kkt_violation", "primal", "dual", "gap"]
    assert lines == [
        ["worst", "False", "max_time", *["unknown"] * 4],
        ["0", "True", "optimal", "1.0e-05", "2.000000", "1.999980", "1.0e-05"],
        ["1", "False", "max_time", *["unknown"] * 4],
    ]
    assert len(cells(worst_of([good]))[1]) == 2
    assert re.fullmatch(r"Certificate\(converged=True, .*gap=1e-05\)", repr(good))


def test_certificate_of_many_classes_is_short():
    lines = cells(SVC().fit(*datasets.make_blobs(90, centers=9, random_state=0)).certificate_)[1]
    assert [line[0] for line in lines[5:8]] == ["3", "... 27 rows left out ...", "31"]
