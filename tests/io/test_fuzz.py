"""Seeded fuzzing of our parsers: a damaged file is read right or refused with a ValueError.

WIDEMARGIN_FUZZ=ROUNDS,SEED makes a longer run. With NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of
its own, it also catches any read out of bounds.
"""

import contextlib
import copy
import json
import os
import random
import re
import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from sklearn.base import clone
from specimens import FILE_ONLY

import widemargin as wm
from widemargin import io, kernels
from widemargin.cli.commands import main
from widemargin.io import catalogue, libsvm_text

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS, SEED = map(int, os.environ.get("WIDEMARGIN_FUZZ", "50,0").split(","))
MEMORY_CAP = 100e6

X = np.round(np.random.default_rng(0).normal(size=(30, 3)), 2)
Y = np.arange(30) % 3
TABLE = {
    "x": X[:, 0],
    "kind": Y.astype(str).astype(object) + "k",
    "note": [f"a be {n}" for n in range(10, 40)],
}
DATA = b"1 qid:2 1:0.5 3:-2e3 # c\r\n-1\n\n2.5 2:0.12345678901234567890 10:1e-310"
PIECES = b"0|1|9|-|+|.|e|:| |\t|\n|\r|#|\0|\xff|qid:|nan|inf|1e999|1e308|-1|268435456|SV|x|y".split(
    b"|"
)
PIECES += [b"9" * 30, b"0" * 400, b"2147483647", b"4294967297"]
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2**31,
    10**30,
    0.5,
    1e308,
    "",
    "ovr",
    [],
    [[]],
    {},
    {"float": "nan"},
]
VALUES += ["<i8", "<f4", "|b1", "<U1", {"tuple": []}, {"dict": []}]


@pytest.fixture
def chance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return random.Random(SEED)


@contextlib.contextmanager
def within_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()


def mutated(text, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        end, other = (
            start + chance.choice([0, 0, 1, 1, 2, 9, 10**6]),
            chance.randrange(len(text) + 1),
        )
        text = text[:start] + chance.choice([b"", text[other : other + 9], *PIECES]) + text[end:]
    return text


def command_ends_cleanly(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code in (0, 1)
    return result.exit_code == 0


def slowly_read(text):
    """The labels and entries of a valid file, by Python's own conversions; else None."""
    number, rows = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", []
    for line in re.split("[\r\n]", text.decode("latin-1")):
        if words := re.findall("[^ \t]+", line.partition("#")[0]):
            words = [word for word in words if not re.fullmatch(r"qid:\d*", word)]
            if not all(re.fullmatch(rf"(\d+:)?{number}", word, re.ASCII) for word in words):
                return None
            labels = [float(word) for word in words[:1] if ":" not in word]
            pairs = [word.split(":") for word in words[len(labels) :]]
            if any(len(pair) != 2 for pair in pairs):
                return None
            indices, values = [int(i) for i, _ in pairs], [float(v) for _, v in pairs]
            if indices != sorted(set(indices)) or max(indices, default=0) > 2**28:
                return None
            rows.append((labels, indices, values))
    is_even = len({len(row[0]) for row in rows}) == 1
    return rows if is_even and all(np.isfinite(row[0] + row[2]).all() for row in rows) else None


def test_data_is_read_as_a_slow_reader_reads_it(chance, tmp_path, monkeypatch):
    read = 0
    for _ in range(10 * ROUNDS):
        monkeypatch.setattr(libsvm_text, "BLOCK_BYTES", chance.choice([3, 16, 1000]))
        (tmp_path / "data").write_bytes(text := mutated(DATA, chance))
        found = None
        with contextlib.suppress(ValueError):
            rows = libsvm_text.read_rows("data")
            found = [
                (labels.tolist(), row.indices.tolist(), row.data.tolist())
                for labels, row in zip(rows.labels, rows.X, strict=True)
            ]
            read += 1
        assert found == slowly_read(text), text
    assert read > ROUNDS


def test_libsvm_models_and_ranges(chance, tmp_path):
    io.write_libsvm(X[:9], Y[:9], "data")
    io.write_libsvm(np.c_[1:10, X[:9] @ X[:9].T], Y[:9], "gram", index_base=0)
    seeds = []
    for flags in ("-b 1 data", "-s 3 -t 1 data", "-s 2 -t 0 data", "-t 4 gram"):
        assert command_ends_cleanly("svm-train", *flags.split(), "seed")
        assert command_ends_cleanly("svm-predict", "data", "seed", "out")
        seeds.append((tmp_path / "seed").read_bytes())
    assert command_ends_cleanly("svm-scale", "-y", "0", "1", "-s", "seed", "data")
    ranges, used = (tmp_path / "seed").read_bytes(), 0
    for _ in range(ROUNDS):
        (tmp_path / "model").write_bytes(mutated(chance.choice(seeds), chance))
        (tmp_path / "ranges").write_bytes(mutated(ranges, chance))
        with within_memory():
            with contextlib.suppress(ValueError):
                io.read_libsvm_model("model")
            used += command_ends_cleanly(
                "svm-predict", "-b", chance.choice("001"), "data", "model", "out"
            )
            used += command_ends_cleanly("svm-scale", "-r", "ranges", "data")
    assert used > ROUNDS / 20


def test_liblinear_models(chance, tmp_path):
    io.write_libsvm(X[:9], Y[:9], "data")
    seeds = []
    for flags in ("-s 0 -B 1", "-s 4", "-s 11"):
        assert command_ends_cleanly("liblinear-train", *flags.split(), "data", "seed")
        seeds.append((tmp_path / "seed").read_bytes())
    for _ in range(ROUNDS):
        (tmp_path / "model").write_bytes(mutated(chance.choice(seeds), chance))
        with within_memory():
            with contextlib.suppress(ValueError):
                io.read_liblinear_model("model")
            command_ends_cleanly("liblinear-predict", "data", "model", "out")


def places(tree):
    """Each container of a JSON tree, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def damage(members, chance):
    document, members = json.loads(members["model.json"]), dict(members)
    spots = list(places(document))
    (container, key), (other, other_key) = chance.choice(spots), chance.choice(spots)
    match chance.randrange(5):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(other[other_key])
        case 2:
            name = chance.choice([name for name in members if name != "model.json"])
            start = chance.randrange(len(members[name]) + 1)
            byte = chance.choice([b"\0", b"\1", b"\x7f", b"\xff"])
            changed = members[name][:start] + byte * chance.choice([1, 4, 8])
            members[name] = (changed + members[name][len(changed) :])[: len(members[name])]
        case _:
            container[key] = chance.choice(VALUES)
    return members | {"model.json": json.dumps(document)}


def test_model_files(chance, tmp_path):
    kinds = catalogue.public_estimators().values()
    models = [kind().fit(X, Y % 2 if kind is wm.Thresholded else Y) for kind in kinds]
    models.append(
        wm.SVC(kernel=kernels.RBF() + kernels.Linear(), probability=True).fit(sp.csr_matrix(X), Y)
    )
    models.append(wm.TableModel().fit(TABLE, Y))
    models.append(clone(FILE_ONLY["pipeline"]).fit(X, Y))
    io.write_libsvm(X, Y, "data")
    table = [[*TABLE, "column 1", "column 2", "column 3"], *zip(*TABLE.values(), *X.T, strict=True)]
    (tmp_path / "table").write_text("".join(",".join(map(str, row)) + "\n" for row in table))
    seeds, loaded = [], 0
    for model in models:
        wm.save(model, "seed")
        data = "table" if isinstance(model, wm.TableModel) else "data"
        assert command_ends_cleanly("predict", "seed", data)
        with zipfile.ZipFile("seed") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        seeds.append(((tmp_path / "seed").read_bytes(), members, data))
    for _ in range(2 * ROUNDS):
        whole, members, data = chance.choice(seeds)
        if chance.random() < 0.15:  # the archive's own structure
            (tmp_path / "model").write_bytes(whole[:-300] + mutated(whole[-300:], chance))
        else:
            with zipfile.ZipFile("model", "w") as archive:
                for name, content in damage(members, chance).items():
                    archive.writestr(name, content)
        with within_memory():
            try:
                wm.load("model")
            except ValueError:
                continue
            loaded += 1
            command_ends_cleanly("inspect", "model")
            command_ends_cleanly("predict", "model", data)
    assert loaded > ROUNDS / 10
