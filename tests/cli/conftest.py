import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from widemargin.cli.commands import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and require its exit code and no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def result_of(run):
    return lambda line: json.loads(run(f"{line} --json").stdout)


@pytest.fixture
def plants():
    """The rows of a small table, as text, with its header first."""
    rng = np.random.default_rng(0)
    rows = [["id", "height", "mass", "region", "Species"]]
    for number in range(60):
        kind = number % 3
        height, mass = rng.normal([10 + 4 * kind, 2 + (kind == 1)], [1, 0.2])
        region = ["NA", "EU", "Île"][rng.integers(3)]
        rows.append([f"p{number}", f"{height:.1f}", f"{mass:.3f}", region, "abc"[kind] * 4])
    rows[7][1] = "?"
    return rows


@pytest.fixture
def write(tmp_path):
    def write(name, rows, separator=",", end="\n", start="", encoding="utf-8"):
        text = start + "".join(separator.join(row) + end for row in rows)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return write
