"""Run the tutorial's chapters, and rewrite their printed output and figures: run.py [PAGE...]

A page's Python blocks share one namespace. A `text` block straight after one holds what it
prints, and an image straight after either is the figure that it draws.
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image

HERE = Path(__file__).parent
MANUAL = ["descent.md", "discriminants.md", "index.md", "plots.md"]
PAGES = [*sorted(HERE.glob("[0-9]*.md")), *(HERE.parent / name for name in MANUAL)]
EXAMPLE = re.compile(
    r"```python\n(?P<code>.*?)```\n"
    r"(?:\n```text\n.*?```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<file>[^)]*)\)\n)?",
    re.DOTALL,
)


def run(page, on_figure):
    """The page's text with fresh output. `on_figure(figure, path)` gets each of its figures."""
    matplotlib.use("agg")
    namespace = {}

    def run_example(example):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], str(page), "exec"), namespace)
        if example["file"]:
            if not pyplot.get_fignums():
                raise RuntimeError(f"{page.name}: nothing draws {example['file']}")
            on_figure(pyplot.gcf(), page.parent / example["file"])
        pyplot.close("all")
        output = f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else ""
        return f"```python\n{example['code']}```\n{output}{example['image'] or ''}"

    return EXAMPLE.sub(run_example, page.read_text(encoding="utf-8"))


def save_small(figure, path):
    figure.savefig(drawn := io.BytesIO(), dpi=100, bbox_inches="tight")
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=3).save(path, optimize=True)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        page.write_text(run(page, save_small), encoding="utf-8")
