"""Models to and from scikit-learn, LIBSVM's model file and ONNX."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import widemargin as wm
from widemargin import io, kernels
from widemargin.discriminant import LeastSquaresClassifier, MinimumDistanceClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

X, CODES = load_wine(return_X_y=True)
X = scale(X).astype(np.float32).astype(float)
X[np.abs(X) < 0.3] = 0
CODES[::9] = 3
TARGETS = {"two": np.where(CODES == 1, 7, -2), "four": CODES * 10, "amount": X[:, 0] + X[:, 5] ** 2}
QUERIES = X[::-1] + np.float32(0.25) * X
QUERIES = QUERIES.astype(np.float32).astype(float)

MACHINES = [("SVC", "two"), ("SVC", "four"), ("NuSVC", "four"), ("OneClassSVM", "two")]
MACHINES += [("SVR", "amount"), ("NuSVR", "amount")]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def fitted(library, name, target, rows=X, **arguments):
    arguments |= {"nu": 0.3} if name == "NuSVC" else {}
    return getattr(library, name)(**arguments).fit(rows, TARGETS[target])


def scores(model, rows=QUERIES):
    return getattr(model, "decision_function", model.predict)(rows)


def assert_alike(model, twin, rows=QUERIES):
    np.testing.assert_allclose(scores(twin, rows), scores(model, rows), atol=1e-9)
    np.testing.assert_allclose(twin.predict(rows), model.predict(rows), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "target"), MACHINES)
def test_kernel_machines_convert(name, target, kernel, form, tmp_path):
    ours, theirs = (
        fitted(side, name, target, form(X), kernel=kernel, coef0=0.5) for side in (wm, svm)
    )
    exported, imported = io.to_sklearn(ours), io.from_sklearn(theirs)
    assert (type(exported), type(imported)) == (type(theirs), type(ours))
    assert not imported.certificate_.converged
    wm.save(imported, tmp_path / "imported")
    io.write_libsvm_model(ours, tmp_path / "model")
    assert_alike(ours, exported)
    assert_alike(theirs, wm.load(tmp_path / "imported"))
    assert_alike(ours, io.read_libsvm_model(tmp_path / "model"))


@pytest.mark.parametrize(("name", "target"), MACHINES)
def test_precomputed_kernels_convert(name, target, tmp_path):
    ours, theirs = (fitted(side, name, target, X @ X.T, kernel="precomputed") for side in (wm, svm))
    io.write_libsvm_model(ours, tmp_path / "model")
    assert_alike(ours, io.read_libsvm_model(tmp_path / "model", n_features=len(X)), QUERIES @ X.T)
    assert_alike(ours, io.to_sklearn(ours), QUERIES @ X.T)
    assert_alike(theirs, io.from_sklearn(theirs), QUERIES @ X.T)


@pytest.mark.parametrize("target", ["two", "four"])
def test_probabilities_convert(target, tmp_path):
    ours, theirs = (fitted(side, "SVC", target, probability=True) for side in (wm, svm))
    io.write_libsvm_model(ours, tmp_path / "model")
    read = io.read_libsvm_model(tmp_path / "model")
    np.testing.assert_allclose(read.predict_proba(X), ours.predict_proba(X), atol=1e-9)
    for model, twin in ((ours, io.to_sklearn(ours)), (theirs, io.from_sklearn(theirs))):
        np.testing.assert_allclose(twin.predict_proba(X), model.predict_proba(X), atol=0.01)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("LinearSVC", "two"),
        ("LinearSVC", "four"),
        ("LinearSVR", "amount"),
        ("Ridge", "amount"),
        ("Lasso", "amount"),
    ],
)
def test_linear_models_convert(name, target, tmp_path):
    arguments = {"fit_intercept": target != "two"} | ({"alpha": 0.1} if name == "Lasso" else {})
    library = svm if name.startswith("Linear") else linear_model
    ours, theirs = (fitted(side, name, target, **arguments) for side in (wm, library))
    assert type(io.to_sklearn(ours)) is type(theirs)
    assert_alike(ours, io.to_sklearn(ours))
    wm.save(io.from_sklearn(theirs), tmp_path / "model")
    assert_alike(theirs, wm.load(tmp_path / "model"))
    np.testing.assert_allclose(run_onnx(ours)["prediction"], ours.predict(QUERIES), 1e-6)


def test_a_search_converts_as_its_best_model(tmp_path):
    search = wm.SVCCV([1, 10], [0.1], cv=2).fit(X, TARGETS["four"])
    io.write_libsvm_model(search, tmp_path / "model")
    assert_alike(search, io.read_libsvm_model(tmp_path / "model"))
    assert_alike(search, io.to_sklearn(search))


def test_an_imported_model_has_its_margin_and_column_names():
    frame = pd.DataFrame(X).add_prefix("x")
    theirs = fitted(svm, "SVC", "two", frame, kernel="linear")
    ours = io.from_sklearn(theirs)
    assert ours.margin_ == pytest.approx(1 / np.linalg.norm(theirs.coef_))
    assert list(io.to_sklearn(ours).feature_names_in_) == list(frame)


def test_close_rows_keep_their_digits_in_either_format(tmp_path):
    x = 1000 + np.array([[0], [1], [3], [4]]) * 1e-5
    model = wm.SVC(gamma=1e9).fit(x, [0, 0, 1, 1])
    for write, read in ((wm.save, wm.load), (io.write_libsvm_model, io.read_libsvm_model)):
        write(model, tmp_path / "model")
        found = read(tmp_path / "model").decision_function(x)
        np.testing.assert_allclose(found, [-1, -0.643, 0.643, 1], atol=2e-3)
        np.testing.assert_allclose(found, model.decision_function(x), atol=1e-12)


def test_a_libsvm_model_keeps_its_width_and_may_have_no_vectors(tmp_path):
    io.write_libsvm_model(wm.SVC().fit([[0, 7, 0], [0, 8, 0]], [0, 1]), tmp_path / "model")
    assert io.read_libsvm_model(tmp_path / "model").predict([[0, 8, 0]]).tolist() == [1]
    constant = wm.SVR().fit([[0], [1], [2], [3]], [0.01, 0.02, 0.03, 0.04])
    io.write_libsvm_model(constant, tmp_path / "model")
    wm.save(constant, tmp_path / "own")
    for twin in (io.read_libsvm_model(tmp_path / "model"), wm.load(tmp_path / "own")):
        assert twin.predict([[5]]) == pytest.approx([0.025])
    assert run_onnx(constant, np.ones((1, 1)))["prediction"] == pytest.approx([0.025])


MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 3
rho 0.1
label 1 -1
nr_sv 1 2
SV
1 1:1
-0.5 1:2
-0.5 2:1
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("-0.5 1:2\n-0.5 2:1\n", "", "expected 3 support vectors, but found 1"),
        ("2:1\n", "2:1\n1 1:1\n", "expected 3 support vectors, but found 4"),
        ("1:2", "1:nan", "line 11: '1:nan'"),
        ("-0.5 1:2", "1:2", "line 11: '1:2' comes where a label should"),
        ("c_svc", "svc", "`svm_type` is 'svc'"),
        ("gamma 0.5\n", "", "`gamma` should have 1 values"),
        ("gamma 0.5", "gamma -1", "'gamma' parameter"),
        ("gamma", "cost", "unknown or repeated key 'cost'"),
        ("rho 0.1", "rho inf", "`rho` holds NaN or infinity"),
        ("nr_class 2", "nr_class 2000000000", r"nr_class.*\[1, 2000\]"),
        ("total_sv 3", "total_sv 99999999999999", "does not add up"),
        ("nr_sv 1 2", "nr_sv -1 4", "does not add up"),
        ("label 1 -1", "label 1 1", "repeats a class"),
        ("label 1 -1", "label 1 -1\nprobA -1", "`probB` should have 1"),
        ("\n", "\r", "carriage return"),
        ("rbf", "precomputed", "0:serial"),
        (MODEL[MODEL.index("SV") :], "", "ends before the line `SV`"),
    ],
)
def test_a_bad_libsvm_model_is_named(old, new, cause, tmp_path):
    (tmp_path / "model").write_text(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=cause):
        io.read_libsvm_model(tmp_path / "model")


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n\n"])
def test_a_libsvm_model_is_read_as_people_save_it(end, tmp_path):
    (tmp_path / "model").write_bytes(("\ufeff" + MODEL.replace("\n", end)).encode())
    expected = np.exp(-0.5) - 0.5 * np.exp(-2) - 0.5 * np.exp(-0.5) - 0.1
    found = io.read_libsvm_model(tmp_path / "model").decision_function([[0, 0]])
    assert found == pytest.approx([expected])


def run_onnx(model, rows=QUERIES):
    proto = io.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    values = session.run(None, {"X": rows.astype(np.float32)})
    return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}


@pytest.mark.parametrize(
    "kernel", [*KERNELS, 2 * kernels.RBF(0.1) * kernels.Linear() + kernels.RBF()]
)
@pytest.mark.parametrize(("name", "target"), MACHINES)
def test_onnx_runtime_agrees(name, target, kernel):
    model = fitted(wm, name, target, sp.csr_matrix(X), kernel=kernel, coef0=0.5)
    outputs = run_onnx(model)
    np.testing.assert_allclose(outputs["prediction"], model.predict(QUERIES), 1e-6, 1e-9)
    np.testing.assert_allclose(
        outputs.get("scores", outputs["prediction"]), scores(model), 1e-6, 1e-9
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(probability=True),
        wm.SVC(probability=True, multi_class="ovr"),
        wm.SVC(multi_class="ovo_sum"),
        wm.SVC(break_ties=True),
        wm.SVC(decision_function_shape="ovo"),
        wm.SVMRFE(n_features_to_select=4),
        wm.LinearSVC(multi_class="ovo"),
        wm.LinearClassifier("log_loss", alpha=0.01),
        wm.LinearClassifier("log_loss", alpha=0.01, multi_class="ovo"),
        LeastSquaresClassifier(multi_class="ovo"),
        MinimumDistanceClassifier(),
    ],
    ids=repr,
)
def test_onnx_runtime_agrees_for_each_way_to_choose_a_class(model, n_classes, tmp_path):
    model.fit(X, np.array(["ä", "b", "c", "d"])[CODES % n_classes])
    outputs = run_onnx(model)
    assert outputs["prediction"].tolist() == model.predict(QUERIES).tolist()
    np.testing.assert_allclose(outputs["scores"], scores(model), 1e-6, 1e-9)
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(QUERIES), 1e-6)
    assert io.to_onnx(model, tmp_path / "model.onnx") == onnx.load(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("model", "refusals"),
    [
        (wm.SVC(kernel=kernels.Laplacian()), ["not Laplacian", "not Laplacian", "no operator"]),
        (wm.SVC(kernel=lambda a, b: a @ b.T), ["has the kernels", "has the kernels", "callable"]),
        (wm.SVC(multi_class="ovr"), ["only votes", "only votes"]),
        (wm.SVC(break_ties=True), ["break_ties"]),
        (MinimumDistanceClassifier(), ["no kernel machine", "has no class that can"]),
        (wm.TableModel(), ["estimator_"] * 2),
    ],
)
def test_what_a_format_cannot_hold_is_refused(model, refusals, tmp_path):
    model.fit(X, CODES)
    ways = [lambda m: io.write_libsvm_model(m, tmp_path / "model"), io.to_sklearn, io.to_onnx]
    for convert, reason in zip(ways, refusals, strict=False):
        with pytest.raises(ValueError, match=reason):
            convert(model)
    assert not list(tmp_path.iterdir())


def test_text_labels_unfitted_and_foreign_models_are_refused(tmp_path):
    with pytest.raises(ValueError, match="32-bit integers, and '0' is none"):
        io.write_libsvm_model(wm.SVC().fit(X, CODES.astype(str)), tmp_path / "model")
    with pytest.raises(ValueError, match="not fitted"):
        io.to_onnx(wm.SVC())
    with pytest.raises(TypeError, match="widemargin model"):
        io.to_sklearn(svm.SVC())
    with pytest.raises(TypeError, match="scikit-learn's SVC"):
        io.from_sklearn(wm.SVC())
