import os
import signal
import tempfile
from pathlib import Path

import pytest

# A shell starts a background job with Ctrl-C ignored, and the tests of interrupts need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--other-simd-layout",
        action="store_true",
        help="compile the tiles as for AVX2 on an AVX-512 processor, and the other way round",
    )


def pytest_configure(config):
    if not config.getoption("--other-simd-layout"):
        return
    folder = tempfile.TemporaryDirectory()  # the usual cache holds this processor's layout
    config.add_cleanup(folder.cleanup)
    os.environ["NUMBA_CACHE_DIR"] = folder.name
    from widemargin.native import store, vector

    store.STORE.shipped = Path(folder.name)  # and so does any shipped code
    vector.BAND_VECTORS = {1: 2, 2: 1}[vector.BAND_VECTORS]
    vector.WIDE_VECTORS = 2 * vector.BAND_VECTORS
    from widemargin.backends.cpu import panels

    assert panels.BAND_VECTORS == vector.BAND_VECTORS, "the tiles were imported too early"


@pytest.fixture(autouse=True)
def only_listed_signatures(monkeypatch):
    """Any other would not be shipped, so a user would wait for it to compile."""
    from closed_list import LISTED, record_signatures

    called = record_signatures(monkeypatch)
    yield
    unlisted = {each for each in called - LISTED if not each.startswith("nowhere.")}
    assert not unlisted, "Convert the arguments; or add to tests/tour.py, and freeze signatures."


@pytest.fixture
def routes(monkeypatch):
    """The names of the routes to kernel values that have been taken so far in the test."""
    from routes import watch

    return watch(monkeypatch)
