"""Lines of progress where there is no terminal, and what a raced search reports."""

import re
import threading
from pathlib import Path

import pytest
from reference import blobs
from sklearn.datasets import dump_svmlight_file

from widemargin import SVCCV
from widemargin.selection import race
from widemargin.solvers import progress
from widemargin.solvers.driver import Run

X, y = blobs(200)


@pytest.fixture
def rows(tmp_path):
    dump_svmlight_file(X, y, str(tmp_path / "rows"), zero_based=False)


@pytest.fixture
def slow(monkeypatch):
    """Lines are always due, and a fit waits for one if any is to come."""
    written, report = threading.Event(), Run.report

    def writing(*arguments, **options):
        print(*arguments, **options)
        written.set()

    def waiting(*arguments):
        report(*arguments)
        if progress.is_followed():
            written.clear()
            assert written.wait(60)

    monkeypatch.setattr(progress, "SHORTEST_PAUSE", 1e-3)
    monkeypatch.setattr(progress, "LONGEST_PAUSE", 1e-3)
    monkeypatch.setattr(progress, "print", writing, raising=False)
    monkeypatch.setattr(Run, "report", waiting)


@pytest.mark.usefixtures("rows", "slow")
@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("train rows -o model --tune -C 1,10 --gamma 1 --n-jobs 1", r"settings \d/2"),
        ("train rows -o model --tune --model NuSVC --nu 0.4,0.5 --gamma 1", r"fits \d+/10"),
        ("train rows --cv 2", r"folds \d/2; fitting, violation"),
        ("svm-train rows model", "fitting, violation"),
    ],
)
def test_long_work_tells_of_itself(run, line, state):
    threads = threading.active_count()
    result = run(line)
    assert re.search(rf"^\[0:\d\d:\d\d\] {state}", result.stderr, re.MULTILINE)
    assert "[0:" not in result.stdout
    assert threading.active_count() == threads


@pytest.mark.usefixtures("rows", "slow")
@pytest.mark.parametrize("line", ["train rows -o model --no-verbose", "svm-train -q rows model"])
def test_quiet_flags_stay_quiet(run, line):
    assert not run(line).stderr


@pytest.mark.usefixtures("rows")
def test_brief_work_prints_no_line(run, monkeypatch):
    monkeypatch.setattr(progress, "SHORTEST_PAUSE", 3600)
    assert "fitting" not in run("train rows -o model").stderr


@pytest.mark.usefixtures("slow")
@pytest.mark.parametrize("verbose", [False, True])
def test_the_library_prints_lines_only_if_verbose(capsys, verbose):
    SVCCV([1, 10], [1], n_jobs=1, verbose=verbose).fit(X, y)
    printed = capsys.readouterr().err
    assert "] settings" in printed if verbose else not printed


@pytest.mark.usefixtures("rows")
def test_a_race_reports_the_rows_of_each_setting(result_of, monkeypatch):
    monkeypatch.setattr(race, "FEWEST_ROWS", 200)
    monkeypatch.setattr(race, "FEWEST_IN_FIRST", 25)
    cells = result_of("train rows --tune --test rows --report page.html")["tuning"]["cells"]
    assert len({cell["rows"] for cell in cells}) > 1
    assert "raced on samples" in Path("page.html").read_text(encoding="utf-8")
