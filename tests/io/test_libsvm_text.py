import bz2
import gzip
import lzma

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.io import libsvm_text, read_libsvm, write_libsvm

CLEAN = b"1 1:0.5 3:-2\n-1\n2.5 2:1e-3\n"
ROWS = [[0.5, 0, -2], [0, 0, 0], [0, 1e-3, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content)
        return read_libsvm(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("block_bytes", [3, 4, 7, 2**20])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.rstrip(),
        b"# made 12:30\n\n" + CLEAN.replace(b"\n", b" # 4:4\n  \n"),
        b"+1 qid:3 1:.5\t3:-2.  \n-1 qid:3\n 25E-1   2:+0.001#x",
    ],
)
def test_reads_text_as_people_save_it(read, content, block_bytes, monkeypatch):
    monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", block_bytes)
    X, y = read(content)
    assert X.toarray().tolist() == ROWS
    assert y.tolist() == [1, -1, 2.5]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, tmp_path, suffix, codec):
    packed = codec.compress(CLEAN)
    X, y = read(packed, f"data.{suffix}")
    assert X.toarray().tolist() == ROWS
    write_libsvm(X, y, tmp_path / f"out.{suffix}")
    written = codec.decompress((tmp_path / f"out.{suffix}").read_bytes())
    assert written == CLEAN.replace(b"1e-3", b"0.001")
    for damaged in (packed[:-9], CLEAN):
        with pytest.raises(ValueError, match="truncated or not a valid archive"):
            read(damaged, f"data.{suffix}")


@pytest.mark.parametrize("block_bytes", [5, 2**20])
@pytest.mark.parametrize(
    ("line", "token"),
    [
        ("1 2:1 2:3", "2:3"),
        ("1 2:1 1:3", "1:3"),
        ("1 1:nan", "1:nan"),
        ("1 1:inf", "1:inf"),
        ("1 12:1e999", "12:1e999"),
        ("1e999 1:1", "1e999"),
        ("1 1:0,5", "1:0,5"),
        ("1 4294967297:1", "4294967297:1"),
        ("1 18446744073709551617:1", "18446744073709551617:1"),
        ("1 -1:1", "-1:1"),
        ("1 1:", "1:"),
        ("1 1:1e", "1:1e"),
        ("1 7", "7"),
        ("cat 1:1", "cat"),
        ("1,2 1:1", "1,2"),
        ("1:1 2:2", "1:1"),
    ],
)
def test_an_error_gives_file_line_and_token(read, line, token, block_bytes, monkeypatch):
    monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", block_bytes)
    with pytest.raises(ValueError, match=rf"data\.txt, line 3: '{token}'"):
        read(f"1 1:1\r\n\r\n{line}\r\n1 1:1\r\n".encode())


def test_empty_and_binary_files_are_named(read):
    with pytest.raises(ValueError, match="no rows"):
        read(b"\n# nothing\n")
    with pytest.raises(ValueError, match="UTF-16"):
        read(CLEAN.decode().encode("utf-16"))


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", 16)
    monkeypatch.setattr(libsvm_text, "MAX_LINE_BYTES", 100)
    assert read(b"1 1:1\n1" + b" " * 99 + b"\n")[0].shape == (2, 1)
    with pytest.raises(ValueError, match="line 2 is longer than the limit"):
        read(b"1 1:1\n1" + b" " * 1000 + b"\n")


def test_rows_without_labels(read):
    X, y = read(b"# none\n1:2\n2:3\n")
    assert y is None
    assert X.toarray().tolist() == [[2, 0], [0, 3]]


def test_index_base_and_width(read):
    assert read(b"1 0:4 2:5\n")[0].toarray().tolist() == [[4, 0, 5]]
    assert read(b"1 2:5\n", index_base=0, n_features=4)[0].toarray().tolist() == [[0, 0, 5, 0]]
    with pytest.raises(ValueError, match="'0:4' has index 0"):
        read(b"1 0:4\n", index_base=1)
    with pytest.raises(ValueError, match="'3:1' has an index above the limit of 2"):
        read(b"1 3:1\n", n_features=2)
    with pytest.raises(ValueError, match="more than n_features"):
        read(b"1 0:1 2:1\n", n_features=2)


def test_an_empty_first_column_stays(tmp_path):
    write_libsvm([[0, 7], [0, 8]], [0, 1], tmp_path / "data")
    assert read_libsvm(tmp_path / "data")[0].toarray().tolist() == [[0, 7], [0, 8]]


def hard_floats():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**64, 40_000, np.uint64).view(np.float64)
    tens = np.array([float(f"1e{k}") for k in range(-323, 309)])
    edges = [tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf), 2.0 ** np.arange(-1074, 1024)]
    values = np.concatenate([any_bits, rng.normal(size=40_000), *edges, [np.finfo(float).max]])
    return values[np.isfinite(values)]


def test_written_numbers_read_back_exactly_here_and_elsewhere(tmp_path):
    values = hard_floats()
    write_libsvm(values[:, None], -values, tmp_path / "data")
    for X, y in (read_libsvm(tmp_path / "data"), load_svmlight_file(tmp_path / "data")):
        assert np.array_equal(X.toarray()[:, 0], values)
        assert np.array_equal(y, -values)


@pytest.mark.parametrize("form", ["%r", "%.16g", "%.18e", "%.30e", "%.6f"])
def test_numbers_are_rounded_as_python_rounds_them(read, form):
    texts = [form % value for value in hard_floats()[::3].tolist() if abs(value) < 1e308]
    texts += ["9007199254740993", "9007199254740992.5000000000000000001", "0e999", "1e-999"]
    _, y = read("\n".join(texts).encode())
    assert y.tolist() == [float(text) for text in texts]


def test_agrees_with_scikit_learn_over_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(libsvm_text, "BLOCK_ENTRIES", 100)
    X, y = sp.random(300, 40, 0.2, "csr", random_state=0), np.arange(300) % 3
    dump_svmlight_file(X, y, str(tmp_path / "theirs"), zero_based=False)
    write_libsvm(X, y, tmp_path / "ours")
    assert (
        read_libsvm(tmp_path / "theirs")[0] != load_svmlight_file(tmp_path / "theirs")[0]
    ).nnz == 0
    assert (load_svmlight_file(tmp_path / "ours")[0] != X).nnz == 0


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [([[np.nan]], [1], "NaN"), ([[1]], ["cat"], "number"), ([[1]], [1, 2], "inconsistent")],
)
def test_bad_data_is_not_written(tmp_path, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        write_libsvm(X, y, tmp_path / "data")
    assert not list(tmp_path.iterdir())
