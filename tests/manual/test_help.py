"""The estimators' shared descriptions stay equal, and the command line's help quotes them."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from widemargin import SVC, SVR, NuSVR
from widemargin.cli.commands import main
from widemargin.cli.docstrings import entries, first_paragraph
from widemargin.cli.model_flags import flags_for, model_class, model_names, summary_of

SCRIPT = Path(__file__).parents[2] / "docs" / "share_docstrings.py"
sharing = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def help_of(line):
    """On one line, whatever the terminal's width."""
    result = CliRunner().invoke(main, [*line.split(), "--help"], terminal_width=1000)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_shared_descriptions_are_equal():
    assert not sharing.stale_copies(), "run python docs/share_docstrings.py"


def test_a_copy_that_drifts_is_found_and_mended(monkeypatch):
    code, text = inspect.getsource(NuSVR), entries(SVC)["kernel"].text
    monkeypatch.setattr(NuSVR, "__doc__", NuSVR.__doc__.replace("stand for", "mean"))
    assert sharing.stale_copies() == {NuSVR: {"kernel": text}}
    drifted = sharing.rewritten(code, {"kernel": "One.\n\nTwo.\n\nThree."})
    assert "stand for" not in drifted
    assert sharing.rewritten(drifted, {"kernel": text}) == code


def test_an_edit_of_the_source_reaches_copies_of_copies(monkeypatch):
    monkeypatch.setattr(SVC, "__doc__", SVC.__doc__.replace("number of threads", "threads"))
    assert {kind.__name__ for kind in sharing.stale_copies()} == set(sharing.SOURCES) - {"SVC"}


@pytest.mark.parametrize("name", model_names())
def test_each_flag_of_a_model_is_described(name):
    kind, shown = model_class(name), help_of(f"train --model {name}")
    assert f"Arguments of {name}: {summary_of(kind)} " in shown
    assert f" {name} {summary_of(kind)}" in help_of("train").partition("Models (")[2]
    assert shown.encode("cp1252")  # as Windows does to a pipe; ‖ or Σ would end the help
    assert "`" not in shown
    for flag, entry in zip(flags_for([kind], ()), entries(kind).values(), strict=True):
        assert flag.help.startswith(first_paragraph(entry.text).partition("`")[0])
        assert len(flag.help.partition("Default: ")[0].split()) >= 3


def test_the_plain_help_holds_for_both_of_its_models():
    for name in entries(SVC).keys() & entries(SVR).keys():
        assert len({first_paragraph(entries(kind)[name].text) for kind in (SVC, SVR)}) == 1
    shown = help_of("train")
    assert "--C VALUE The cost of errors" in shown
    assert "--epsilon VALUE SVR only. Errors up to" in shown
    assert "--no-probability SVC only. Also learn" in shown
    assert "ignore it. Default: 3." in shown
    assert "on standard error. Default: on." in shown
    assert "each run starts afresh. Default: off." in shown
    assert "precomputed" not in shown  # only Python takes it


def test_arguments_are_spelled_as_flags():
    shown = help_of("train --model SVCCV")
    assert "to try with --kernel poly. None keeps --degree." in shown
    assert "cross-validation of --probability;" in shown
    assert "to predict with. Default: on." in shown


def test_only_a_selector_has_another_step_by_default():
    assert "Default: 1, or halve with" in help_of("train --model SVMRFE")
    assert "halve" not in help_of("train --model Perceptron")


def test_every_option_has_help():
    for name in ("train", "predict", "inspect", "export", "compress"):
        options = [each for each in main.commands[name].params if isinstance(each, click.Option)]
        assert all(option.help and not option.help.startswith("Default") for option in options)


def test_help_needs_no_docstrings(monkeypatch):
    """As under `python -OO`."""
    for name in model_names():
        monkeypatch.setattr(model_class(name), "__doc__", None)
    assert "--gamma VALUE Default: scale." in help_of("train --model SVC")
