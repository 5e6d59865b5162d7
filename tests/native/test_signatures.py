"""The list of signatures is complete, has nothing to spare, and reads back."""

import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from closed_list import LISTED

from widemargin.native.rows import row_squares
from widemargin.native.signatures import parse_signature, signature_text


@pytest.mark.packaging
def test_the_tour_calls_just_what_is_listed():
    tour = [sys.executable, Path(__file__).parents[1] / "tour.py"]
    done = subprocess.run(tour, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.splitlines()) == LISTED, "Run `python tests/freeze.py signatures`."


def test_each_listed_signature_reads_back():
    for text in LISTED:
        assert signature_text(*parse_signature(text)) == text


def test_arguments_that_need_other_code_have_other_text():
    square = np.zeros((4, 4))
    records = [np.zeros(1, np.dtype("i1,i8", align=align)) for align in (True, False)]
    values = [square, square.T, square[::2], square[0], square[:, 0], np.zeros(()), 0.0, 0, False]
    values += [square.astype("f4"), np.frombuffer(bytes(8)), (0, 0), (0, 0.0), None, *records]
    texts = {signature_text(row_squares, (numba.typeof(value),)) for value in values}
    assert len(texts) == len(values)
