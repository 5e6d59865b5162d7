"""The README's and the manual's examples run, print what the pages say, and draw their figures."""

import ast
import re
from pathlib import Path

import pytest
from manual_pages import DOCS, EXAMPLES, check_page

import widemargin

PAGES = [
    page
    for page in EXAMPLES["PAGES"]
    if EXAMPLES["EXAMPLE"].search(page.read_text("utf-8")) and page.name != "gpu.md"  # in devices/
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_is_what_its_code_produces(page):
    check_page(page)


@pytest.mark.parametrize(
    ("example", "fault"),
    [
        ("```python\nprint(2)\n```\n\n```text\n3\n```\n", AssertionError),
        ("```python\nprint('gap', 2)\n```\n\n```console\nmargin 2\n```\n", AssertionError),
        ("```sh\nwidemargin train wine.csv --no-such-flag\n```\n", RuntimeError),
    ],
)
def test_a_wrong_example_is_caught(example, fault, tmp_path):
    (page := tmp_path / "page.md").write_text(example)
    with pytest.raises(fault):
        check_page(page)


def test_no_block_of_code_escapes():
    for page in EXAMPLES["PAGES"]:
        fences = re.findall(r"^ *```.*", page.read_text("utf-8"), re.MULTILINE)[::2]
        assert set(fences) <= {"```python", "```sh", "```text", "```console"}, page


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (DOCS / "api").iterdir())
    assert set(re.findall(r"^::: widemargin\.(\w+)$", pages, re.MULTILINE)) == {*widemargin.__all__}


def test_each_message_that_the_manual_quotes_is_in_the_source():
    strings = " | ".join(
        str(node.value)
        for path in Path(widemargin.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant)
    )
    quoted = re.findall(r"^\| `(.*?)` \|", (DOCS / "messages.md").read_text("utf-8"), re.MULTILINE)
    assert len(quoted) > 30
    assert [message for message in quoted if message not in strings] == []
