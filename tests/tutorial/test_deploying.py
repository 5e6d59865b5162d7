"""The examples of the page on deploying run, and print what it says."""

import re
import runpy
import shlex
from pathlib import Path

from click.testing import CliRunner

from widemargin.cli.commands import main

DOCS = Path(__file__).parents[2] / "docs"


def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = DOCS / "deploying.md"
    text = page.read_text(encoding="utf-8")
    assert runpy.run_path(str(DOCS / "tutorial" / "run.py"))["run"](page, None) == text
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        program, *words = shlex.split(line)
        result = CliRunner().invoke(main, words)
        assert (program, result.exit_code, result.stderr) == ("widemargin", 0, "")
    assert Path("small.onnx").stat().st_size < Path("calls.onnx").stat().st_size / 5
