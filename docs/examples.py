"""Run the manual's examples, and rewrite their output and figures: examples.py [PAGE...]

A page runs in an empty folder with the files of `samples.py`, and its Python blocks share one
namespace. What stands straight after a `python` or `sh` block belongs to it:

- a `text` block is exactly what it prints;
- a `console` block is what one run printed, in which numbers, such as times, may differ;
- an image is the figure that it draws.
"""

import contextlib
import io
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from click.testing import CliRunner
from matplotlib import pyplot
from PIL import Image

from widemargin.cli.commands import main

HERE = Path(__file__).resolve().parent
PAGES = [HERE.parent / "README.md", *sorted(HERE.rglob("*.md"))]
EXAMPLE = re.compile(
    r"```(?P<language>python|sh)\n(?P<code>.*?)```\n"
    r"(?:\n```(?P<kind>text|console)\n(?P<shown>.*?)```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<file>[^)]*)\)\n)?",
    re.DOTALL,
)
NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?")
# These install, test or measure the project, and are no examples of its use.
NOT_RUN = re.compile(r"pip |python3 -m venv |python (benchmarks|docs)/|.*\bpytest ")


def run(page, on_figure):
    """The page's text with fresh output. `on_figure(figure, path)` gets each of its figures."""
    matplotlib.use("agg")
    page, namespace = page.resolve(), {}

    def run_example(example):
        language, code, kind, shown = example.group("language", "code", "kind", "shown")
        if language == "sh":
            printed = "".join(map(_run_command, code.replace("\\\n", "").splitlines()))
        else:
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(compile(code, str(page), "exec"), namespace)
            printed, kind = stream.getvalue(), kind or "text"
        if example["file"]:
            if not pyplot.get_fignums():
                raise RuntimeError(f"{page.name}: nothing draws {example['file']}")
            on_figure(pyplot.gcf(), page.parent / example["file"])
        pyplot.close("all")
        if kind == "console" and _words(printed) == _words(shown):
            printed = shown
        output = f"\n```{kind}\n{printed}```\n" if printed and kind else ""
        return f"```{language}\n{code}```\n{output}{example['image'] or ''}"

    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(str(HERE / "samples.py"), run_name="__main__")
        return EXAMPLE.sub(run_example, text)


def _words(output):
    return NUMBER.sub(" 0 ", output).split()


def _run_command(line):
    """Our own programs run in this process, which spares each a start of Python."""
    if NOT_RUN.match(line):
        return ""
    command, _, destination = re.sub(r"\s+#.*", "", line).partition(" > ")
    program, *words = shlex.split(re.sub("^wm-", "widemargin ", command))
    if program == "widemargin" and words[0] != "run":
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        if result.exit_code or "Warning" in result.stderr:
            raise RuntimeError(f"{line}\n{result.output}")
        printed = result.stdout
    else:
        python = {"widemargin": [sys.executable, "-m", "widemargin"], "python": [sys.executable]}
        printed = subprocess.check_output([*python.get(program, [program]), *words], text=True)
    if destination:
        Path(destination).write_text(printed, encoding="utf-8")
    return "" if destination else printed


def save_small(figure, path):
    figure.savefig(drawn := io.BytesIO(), dpi=100, bbox_inches="tight")
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=3).save(path, optimize=True)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        page.write_text(run(page, save_small), encoding="utf-8")
