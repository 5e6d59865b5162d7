"""`svm-grid` against `svm-train -v`, and against `grid.py` driving a stand-in for that."""

import shutil
import sys
from pathlib import Path

import pytest
from programs import numbers, output_of, write_wine_files

from widemargin.cli.libsvm import grid

SMALL = "-log2c -1,3,2 -log2g 0,-4,-4 -v 3"


@pytest.fixture(autouse=True)
def data(run):
    write_wine_files()


@pytest.mark.parametrize(
    "flags",
    [
        "four",
        "-w5 3 -t 1 -d 2 four",
        "-t 0 two",
        "-w1 0 two",
        "-s 1 -n 0.2 two",
        "-t 4 two.k",
        "-s 2 two",
    ],
)
def test_each_rate_is_that_of_svm_train(run, flags):
    by_class = sorted(Path("four").read_text().splitlines(keepends=True), reverse=True)
    Path("four").write_text("".join(by_class))  # so that each fold breaks ties of votes alike
    *lines, last = run(f"svm-grid {SMALL} -e 1e-6 {flags}").stdout.splitlines()
    assert len(lines) == 6
    for c, gamma, rate, *_ in map(numbers, lines):
        alone = run(f"svm-train -v 3 -e 1e-6 -c {2**c} -g {2**gamma} {flags}").stdout
        assert numbers(alone)[0] == rate
    assert numbers(last)[2] == max(numbers(line)[2] for line in lines)


@pytest.mark.skipif(not shutil.which("svm-grid"), reason="Debian's libsvm-tools are missing")
@pytest.mark.parametrize(
    "flags", ["", "-log2c 0,2,0.5 -log2g -3,3,1", "-log2g null", "-log2c null -resume"]
)
def test_the_lines_and_the_file_are_those_of_grid_py(run, monkeypatch, flags):
    """Both get the same rates, which have ties."""

    def find_rates(options, rows, cells, on_rate):
        for c, gamma in reversed(cells):
            on_rate((c, gamma), 50.5 if gamma is not None and gamma < 0 else 12.25)

    monkeypatch.setattr(grid, "find_rates", find_rates)
    Path("train").write_text(
        '#!/bin/sh\ncase "$*" in *"-g 0."*|*e-*) r=50.5;; *) r=12.25;; esac\necho "Cross = $r%"\n'
    )
    Path("train").chmod(0o755)
    program, found = f"{sys.executable} {shutil.which('svm-grid')}", []
    for search in (
        lambda line: run(f"svm-grid {line}").stdout,
        lambda line: output_of(f"{program} {line}"),
    ):
        Path("two.out").write_text("log2g=-3 rate=50.5\n")
        found.append(
            (search(f"-svmtrain ./train -gnuplot null {flags} two"), Path("two.out").read_text())
        )
    assert found[0] == found[1]


def test_a_search_that_was_stopped_is_resumed(run, monkeypatch):
    whole, show = run(f"svm-grid {SMALL} -out whole -png rates.png two").stdout, grid._Report.show
    assert Path("rates.png").read_bytes().startswith(b"\x89PNG")

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(grid._Report, "show", stop)
    run(f"svm-grid {SMALL} -s 1 -out part two", code=1)
    monkeypatch.setattr(grid._Report, "show", show)
    assert Path("part").read_text().count("\n") == 1
    first = Path("whole").read_text().splitlines()[0]
    Path("part").write_text(f"\ufeff{first}")  # as an editor may save it
    resumed = run(f"svm-grid {SMALL} -resume part -out part two").stdout
    assert resumed == whole.replace("[local]", "[resumed]", 1)
    assert Path("part").read_text("utf-8-sig") == Path("whole").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-c 1", "Use -log2c and -log2g"),
        ("-log2c 1,2", "begin,end,step"),
        ("-log2c 1,2,0", "does not lead"),
        ("-log2g 3,1,1", "does not lead"),
        ("-log2g 0,2000,100", "does not lead"),
        ("-log2c 0,1,0.001 -log2g 0,1,0.001", "limit of 100,000"),
        ("-log2c null -log2g null", "both be null"),
        ("-s 3", "no rate"),
        ("-e 0", "'tol'"),
        ("-resume", "line 1"),
        ("-resume absent", "No such file"),
        ("-out two", "would overwrite"),
    ],
)
def test_mistakes_end_with_1_and_leave_the_last_results(run, flags, message):
    Path("two.out").write_text("log2c=1 rate=50\n")
    assert message in run(f"svm-grid {flags} two", code=1).stderr
    assert Path("two.out").read_text() == "log2c=1 rate=50\n"
