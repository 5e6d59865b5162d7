"""The calibration follows the fit's weights, and overrules the SVM only on enough rows."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from reference import blobs, column
from sklearn import svm
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import balanced_accuracy_score

import widemargin as wm
from widemargin import SVC, io

pytestmark = pytest.mark.filterwarnings("ignore:A class has fewer", "ignore::FutureWarning")
RARE = column([*range(40), 33, 35, 37, 39, 41]), np.repeat([0, 1], [40, 5])
DIGITS, LABELS = load_digits(return_X_y=True)


def few_digits(count):
    rows = [np.flatnonzero(LABELS[:1000] == c)[: 100 if c < 2 else count] for c in range(10)]
    return DIGITS[np.concatenate(rows)], LABELS[np.concatenate(rows)]


def test_class_weights_survive_the_calibration():
    plain, calibrated = (
        SVC(class_weight="balanced", probability=asked).fit(*RARE).predict(RARE[0])
        for asked in (False, True)
    )
    assert calibrated[-5:].tolist() == [1] * 5
    assert_array_equal(calibrated, plain)


def test_balanced_accuracy_survives_on_many_rows():
    X, y = make_classification(
        12_000, 8, weights=[0.92], flip_y=0.08, class_sep=0.7, random_state=0
    )
    models = (SVC(class_weight="balanced", probability=p, random_state=0) for p in (False, True))
    plain, calibrated = (
        balanced_accuracy_score(y[4000:], model.fit(X[:4000], y[:4000]).predict(X[4000:]))
        for model in models
    )
    assert plain > 0.65
    assert calibrated == pytest.approx(plain, abs=0.02)


@pytest.mark.parametrize(("count", "accuracy"), [(2, 0.749), (4, 0.787), (5, 0.804), (8, 0.857)])
def test_few_rows_do_not_overrule_the_svm(count, accuracy):
    model = SVC(kernel="linear", probability=True, random_state=0).fit(*few_digits(count))
    assert model.score(DIGITS[1000:], LABELS[1000:]) == pytest.approx(accuracy, abs=0.015)
    assert_array_equal(model.predict(DIGITS), model.predict_proba(DIGITS).argmax(axis=1))


def test_many_copies_of_few_rows_give_their_frequencies():
    x, y = column([0] * 500 + [1] * 500), np.repeat([0, 1, 0, 1], [350, 150, 150, 350])
    found = SVC(probability=True).fit(x, y).predict_proba([[0], [1]])[:, 1]
    np.testing.assert_allclose(found, [0.3, 0.7], atol=0.01)


def test_small_weights_do_not_flatten_the_probabilities():
    X, y = blobs(400)
    plain, small = (
        SVC(C=1 / weight, probability=True, random_state=0).fit(X, y, np.full(400, weight))
        for weight in (1, 1 / 400)
    )
    np.testing.assert_allclose(small.predict_proba(X), plain.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("route", ["direct", "saved", "libsvm", "onnx"])
@pytest.mark.parametrize(
    ("arguments", "data"),
    [({"class_weight": "balanced"}, RARE), ({"kernel": "linear"}, few_digits(2))],
)
def test_an_imported_model_predicts_what_its_source_does(arguments, data, route, tmp_path):
    source = svm.SVC(probability=True, random_state=0, **arguments).fit(*data)
    X, model = data[0], io.from_sklearn(source)
    assert (source.predict_proba(X).argmax(axis=1) != source.predict(X)).any()
    if route == "saved":
        wm.save(model, tmp_path / "model")
        model = wm.load(tmp_path / "model")
    elif route == "libsvm":
        io.write_libsvm_model(model, tmp_path / "model")
        model = io.read_libsvm_model(tmp_path / "model")
    found = model.predict(X)
    if route == "onnx":
        session = onnxruntime.InferenceSession(io.to_onnx(model).SerializeToString())
        [found] = session.run(["prediction"], {"X": X.astype(np.float32)})
    assert_array_equal(found, source.predict(X))
