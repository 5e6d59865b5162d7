import dataclasses
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris
from sklearn.model_selection import RepeatedStratifiedKFold

import widemargin as wm
from widemargin import kernels
from widemargin.io import catalogue, model_file, schema
from widemargin.io.model_tree import decode, encode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = (part[::3] for part in load_iris(return_X_y=True))


@pytest.fixture
def path(tmp_path):
    wm.save(wm.SVC().fit(sp.csr_matrix(X), Y), tmp_path / "model.wm")
    return tmp_path / "model.wm"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    """Apply `change` to the parsed tree and to the members. A member that it sets wins."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    change(document, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in ({"model.json": json.dumps(document)} | members).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", sorted(catalogue.public_estimators()))
def test_every_estimator_comes_back_exactly(name, tmp_path):
    model = catalogue.public_estimator(name)().fit(X, Y % 2 if name == "Thresholded" else Y)
    wm.save(model, tmp_path / "first")
    assert b'"_' not in zipfile.ZipFile(tmp_path / "first").read("model.json"), "a private name"
    loaded = wm.load(tmp_path / "first")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    assert np.array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    wm.save(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_arguments_come_back(tmp_path):
    names = np.array(["é", "b", "c"], object)[Y]
    kernel = 2 * kernels.RBF(sigma=1) + kernels.Linear() * kernels.Laplacian()
    model = wm.SVC(C=np.inf, kernel=kernel, class_weight={"é": 2}).fit(X, names)
    wm.save(model, tmp_path / "model")
    loaded = wm.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.certificate_ == model.certificate_
    assert loaded.predict(X).tolist() == names.tolist()


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, -np.inf, np.nan, "\ud800", (1, (2,)), {1.5: [], (1, 2): {}}],
        [np.float32(0.1), np.int8(3), np.bool_(True), np.str_("ä"), np.array(3.0)],
        [np.empty((0, 3)), np.arange(6).reshape(2, 3).T, np.array([b"a"]), np.array(["", "bc"])],
        np.array(["2020-01-01"], "M8[D]"),
        np.array([[1, "a"], [None, [2]]], object),
        np.ma.MaskedArray([1.0, 2.0], [False, True]),
        sp.csr_array(np.eye(2)),
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_with_their_types(value):
    assert repr(round_trip(value)) == repr(value)


def round_trip(value):
    arrays = []
    tree = json.loads(json.dumps(encode(value, arrays, "value"), allow_nan=False))
    return decode(tree, lambda number: np.frombuffer(arrays[number].tobytes(), np.uint8))


def test_a_random_generator_goes_on_where_it_was():
    generator = np.random.RandomState(1)
    generator.normal(size=3)
    assert round_trip(generator).normal() == generator.normal()


def test_what_is_no_data_is_refused_and_the_old_file_stays(path):
    class Mine(wm.SVC):
        pass

    old = path.read_bytes()
    for model, cause in [
        (wm.SVC(kernel=lambda a, b: a @ b.T).fit(X, Y), "SVC.kernel, which is a function"),
        (Mine().fit(X, Y), "which is a Mine"),
        (wm.SVC(), "not fitted"),
        ("model.wm", "takes a fitted model"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            wm.save(model, path)
    assert path.read_bytes() == old


def test_every_truncation_and_any_damage_is_named(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"model\.wm is truncated"):
            wm.load(path)
    place = whole.index(np.float64(5.1).tobytes())  # in a support vector
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        wm.load(path)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\x80\x04pickle", "not a widemargin model"), (b"svm_type c", "LIBSVM")]
)
def test_other_files_are_named(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        wm.load(path)


def state(**attributes):
    return lambda document, _: document["model"]["estimator"][2].update(attributes)


def model_fields(document):
    return document["model"]["estimator"][3]["model"]["record"][1]


def fields(**values):
    return lambda document, _: model_fields(document).update(values)


def root(tree):
    return lambda document, _: document.update(model=tree)


def point_outside(document, members):
    number = model_fields(document)["support_vectors"]["sparse"][2][1]["array"][0]
    members[f"arrays/{number}"] = b"\x7f" * len(members[f"arrays/{number}"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document, _: document.update(version=3), "format version 3.*upgrade"),
        (lambda _, members: members.pop("arrays/0"), "array 0 is missing"),
        (lambda _, members: members.update({"model.json": "[" * 10**6}), "nested deeper"),
        (root(json.loads("[" * 200 + "]" * 200)), "nested deeper"),
        (root({"estimator": ["Popen", {}, {}]}), "'Popen', which this version"),
        (root({"record": ["Path", {}]}), "'Path', which this version"),
        (root({"splitter": ["GridSearchCV", {}]}), "which this version"),
        (root({"array": [0, "|O", [1]]}), "malformed"),
        (root({"estimator": ["SVC", {}, {}]}), "not fitted"),
        (root([{"array": [0, "|u1", [-1]]}] * 2), "array 0 is missing"),
        (root(3), "holds no model"),
        (state(predict=1), "'predict' is no fitted attribute"),
        (state(n_features_in_=5), "has 4 features"),
        (fields(shape_fit={"tuple": [2, 4]}), "support_ names rows"),
        (fields(intercept=["a", "b", "c"]), "intercept_ is not an array"),
        (fields(formula={"formula": [[1, [["cubic", 1, 0, 1]]]]}), "'cubic'"),
        (fields(formula={"formula": [[1, [["rbf", -1, 0, 1]]]]}), "'gamma'"),
        (fields(formula="rbf"), "formula"),
        (fields(function="print"), "function"),
        (root({"record": ["Study", {}]}), "'Study', which this version"),
        (state(certificate_="fine"), "certificate"),
        (point_outside, "must be < 4"),
    ],
)
def test_an_inconsistent_file_is_named(path, change, cause):
    rewrite(path, change)
    with pytest.raises(ValueError, match=cause):
        wm.load(path)


@pytest.mark.parametrize("name", schema.RECORDS)
def test_the_schema_has_every_field_of_a_record_and_the_manual_too(name):
    present = {field.name for field in dataclasses.fields(schema.record_class(name))}
    assert set(schema.record_fields(name)) == present
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")
    assert f"`{name}`" in manual


def test_attributes_that_a_user_adds_come_back(path):
    model = wm.load(path)
    model.note, model._version = "mine", 3
    wm.save(model, path)
    assert (wm.load(path).note, wm.load(path)._version) == ("mine", 3)


@pytest.mark.parametrize(("rounded", "is_packed"), [(True, True), (False, False)])
def test_arrays_are_compressed_where_that_pays(rounded, is_packed, tmp_path):
    rows = np.random.default_rng(0).random((300, 60))
    model = wm.SVC().fit(rows.round() if rounded else rows, np.arange(300) % 2)
    wm.save(model, tmp_path / "model")
    assert ((tmp_path / "model").stat().st_size < model.support_vectors_.nbytes / 5) == is_packed
    assert np.array_equal(wm.load(tmp_path / "model").predict(rows), model.predict(rows))


def test_a_model_that_packs_too_well_still_opens(tmp_path):
    rows = np.zeros((4, 200_000))
    rows[:, 0] = range(4)
    wm.save(wm.SVC(gamma=1).fit(rows, [0, 0, 1, 1]), tmp_path / "model")
    assert wm.load(tmp_path / "model").predict(rows).tolist() == [0, 0, 1, 1]


def test_a_small_file_cannot_unpack_to_a_large_one(path):
    rewrite(path, lambda _, members: members.update({"arrays/0": bytes(50_000_000)}), 8)
    assert path.stat().st_size < 100_000
    tracemalloc.start()
    with pytest.raises(ValueError, match="unpacked size"):
        wm.load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("limit", ["MAX_TREE_BYTES", "MAX_UNPACKED_BYTES"])
def test_what_could_not_be_loaded_is_not_saved(path, monkeypatch, limit):
    model = wm.load(path)
    monkeypatch.setattr(model_file, limit, 100)
    for attempt in (lambda: wm.load(path), lambda: wm.save(model, path)):
        with pytest.raises(ValueError, match="above the limit"):
            attempt()


def test_a_file_from_before_an_argument_existed_opens(path):
    rewrite(path, lambda document, _: document["model"]["estimator"][1].pop("device"))
    assert wm.load(path).device == "cpu"
