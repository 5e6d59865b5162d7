"""Pipelines of scalers are saved and converted whole; and any pipeline goes through skl2onnx."""

import json
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from tables import customers

import widemargin as wm
from widemargin import discriminant, io, kernels

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning"
)

X, CODES = load_wine(return_X_y=True)
X = X.astype(np.float32).astype(float)
LABELS = np.array(["ä", "b", "c"])[CODES]
NEW = np.vstack([X[::3] * 1.25, X[1::3] / 2, np.zeros(13)]).astype(np.float32).astype(float)
SCALERS = [
    pre.StandardScaler(),
    pre.StandardScaler(with_mean=False),
    pre.StandardScaler(with_std=False),
    pre.MinMaxScaler((-1, 2)),
    pre.MinMaxScaler(clip=True),
    pre.MaxAbsScaler(),
    pre.RobustScaler(quantile_range=(10, 90)),
    pre.RobustScaler(with_centering=False, with_scaling=False),
    *(pre.Normalizer(norm) for norm in ("l1", "l2", "max")),
    make_pipeline(pre.StandardScaler(), "passthrough", pre.Normalizer()),
]


def run(proto, feed):
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    return dict(
        zip([each.name for each in session.get_outputs()], session.run(None, feed), strict=True)
    )


@pytest.mark.parametrize("scaler", SCALERS, ids=repr)
def test_each_scaler_is_saved_and_converted(scaler, tmp_path):
    pipeline = make_pipeline(clone(scaler), wm.SVC(C=100)).fit(X, LABELS)
    scores = pipeline.decision_function(NEW)
    wm.save(pipeline, tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    assert repr(loaded) == repr(pipeline)
    assert (loaded.decision_function(NEW) == scores).all()
    assert (clone(loaded).fit(X, LABELS).decision_function(NEW) == scores).all()
    outputs = run(io.to_onnx(loaded), {"X": NEW.astype(np.float32)})
    np.testing.assert_allclose(outputs["scores"], scores, 1e-6)
    assert outputs["prediction"].tolist() == pipeline.predict(NEW).tolist()
    twin = io.to_sklearn(loaded)
    assert (type(twin[-1]), type(loaded[-1])) == (svm.SVC, wm.SVC)
    np.testing.assert_allclose(twin.decision_function(NEW), scores, 1e-7)
    np.testing.assert_allclose(io.from_sklearn(twin).decision_function(NEW), scores, 1e-7)


def test_column_names_and_frames_between_steps_are_kept(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x")
    pipeline = make_pipeline(pre.StandardScaler().set_output(transform="pandas"), wm.SVR())
    wm.save(pipeline.fit(frame, CODES), tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    assert loaded[0].transform(frame).equals(pipeline[0].transform(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ((PCA(2), wm.SVC()), "'pca', a PCA"),
        ((pre.FunctionTransformer(np.log1p), wm.SVC()), "'functiontransformer'"),
        ((type("Own", (pre.StandardScaler,), {})(), wm.SVC()), "'own'"),
        ((pre.StandardScaler(), svm.SVC()), "'svc', a SVC of sklearn"),
        ((pre.StandardScaler(), pre.Normalizer()), "'normalizer'"),
    ],
)
def test_any_other_step_is_refused_by_name(steps, name, tmp_path):
    pipeline = make_pipeline(*steps).fit(X, CODES)
    for way in (lambda model: wm.save(model, tmp_path / "model.wm"), io.to_onnx, io.to_sklearn):
        with pytest.raises(TypeError, match=name):
            way(pipeline)
    assert not list(tmp_path.iterdir())


def test_steps_that_do_not_fit_together_are_not_saved(tmp_path):
    final = wm.SVC().fit(X, CODES)
    for scaler in (pre.StandardScaler(), pre.StandardScaler().fit(X[:, :2])):
        with pytest.raises(ValueError, match="not fitted to the same features"):
            wm.save(make_pipeline(scaler, final), tmp_path / "model.wm")
    with pytest.raises(ValueError, match="not fitted"):
        wm.save(make_pipeline(pre.StandardScaler(), wm.SVC()), tmp_path / "model.wm")
    with pytest.raises(ValueError, match="cannot hold a Pipeline's scaling"):
        io.write_libsvm_model(make_pipeline(pre.StandardScaler().fit(X), final), tmp_path / "m")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"StandardScaler"', '"FunctionTransformer"', "does not know"),
        ('"var_"', '"transform"', "no fitted attribute"),
        ('"n_features_in_":13,"n_samples', '"n_features_in_":12,"n_samples', "has shape"),
    ],
)
def test_an_edited_scaler_does_not_load(old, new, cause, tmp_path):
    wm.save(make_pipeline(pre.StandardScaler(), wm.SVC()).fit(X, CODES), tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        assert "pipeline" in json.loads(good.read("model.json"))["model"]
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=cause):
        wm.load(tmp_path / "bad")


@pytest.fixture
def through_skl2onnx():
    io.register_skl2onnx()

    def convert(model, dtype=np.float32, **arguments):
        proto = skl2onnx.to_onnx(model, X[:1].astype(dtype), **arguments)
        return run(proto, {"X": X.astype(dtype)})

    return convert


def reduced(final):
    return make_pipeline(pre.StandardScaler(), PCA(4), clone(final))


@pytest.mark.parametrize("y", [CODES == 1, LABELS, CODES + 0.0], ids=["two", "text", "floats"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_changing_the_import_keeps_a_classifiers_outputs(name, y, through_skl2onnx):
    ours, theirs = (reduced(getattr(home, name)()).fit(X, y) for home in (wm, svm))
    found = through_skl2onnx(ours)
    wanted = through_skl2onnx(theirs)
    assert list(found) == list(wanted)
    np.testing.assert_array_equal(
        *(next(iter(each.values())) for each in (found, wanted)), strict=True
    )


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "LinearSVR", "OneClassSVM"])
def test_changing_the_import_keeps_the_other_outputs(name, through_skl2onnx):
    ours, theirs = (reduced(getattr(home, name)()).fit(X, CODES) for home in (wm, svm))
    found, wanted = through_skl2onnx(ours), through_skl2onnx(theirs)
    layouts = ([(k, v.shape, v.dtype) for k, v in each.items()] for each in (found, wanted))
    assert next(layouts) == next(layouts)
    scores = getattr(ours, "decision_function", ours.predict)(X)
    np.testing.assert_allclose([*found.values()][-1].ravel(), scores, atol=1e-4)


@pytest.mark.parametrize("opset", [12, 17, None])
@pytest.mark.parametrize(
    "final",
    [
        wm.SVC(probability=True, kernel=kernels.RBF(0.3) + kernels.Linear()),
        wm.SVCCV([1], [0.1], cv=2),
        wm.SVMRFE(2),
        make_pipeline(wm.SVMRFE(2), wm.SVC()),
        discriminant.Perceptron(),
        OneVsRestClassifier(wm.SVC()),
        CalibratedClassifierCV(wm.LinearSVC(), cv=2),
        GridSearchCV(wm.SVC(), {"C": [1, 2]}, cv=2),
    ],
    ids=lambda final: type(final).__name__,
)
def test_skl2onnx_converts_whatever_holds_our_estimators(final, opset, through_skl2onnx):
    pipeline = reduced(final).fit(X, LABELS)
    options = {"zipmap": False}
    labels, ranking = through_skl2onnx(pipeline, target_opset=opset, options=options).values()
    assert labels.tolist() == pipeline.predict(X).tolist()
    if hasattr(pipeline, "predict_proba"):
        np.testing.assert_allclose(ranking, pipeline.predict_proba(X), atol=1e-4)


def test_a_linear_svc_has_no_zipmap_as_scikit_learns_has_none(through_skl2onnx):
    pipeline = reduced(wm.LinearSVC()).fit(X, LABELS)
    found = through_skl2onnx(pipeline)
    assert list(found) == list(through_skl2onnx(svm.LinearSVC().fit(X, LABELS)))
    np.testing.assert_allclose(found["probabilities"], pipeline.decision_function(X), atol=1e-4)


def test_skl2onnxs_options(through_skl2onnx):
    model = wm.SVC(probability=True).fit(X, LABELS == "b")
    by_class = through_skl2onnx(model)["output_probability"]
    np.testing.assert_allclose([row[1] for row in by_class], model.predict_proba(X)[:, 1], 1e-5)
    options = {"zipmap": False, "raw_scores": True, "output_class_labels": True}
    outputs = through_skl2onnx(model, np.float64, options=options)
    np.testing.assert_allclose(
        outputs["probabilities"], np.outer(model.decision_function(X), [-1, 1])
    )
    assert outputs["class_labels"].tolist() == [0, 1]
    numbered = through_skl2onnx(model.fit(X, LABELS), options={"zipmap": False, "nocl": True})
    assert model.classes_[numbered["label"]].tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="target_opset of 12"):
        through_skl2onnx(model, target_opset=11)


@pytest.mark.usefixtures("through_skl2onnx")
def test_skl2onnx_takes_a_frames_columns():
    frame, labels, _ = customers()
    frame = frame[["age", "town"]].dropna().astype({"town": object})
    labels, feed = labels[frame.index], {name: frame[[name]].to_numpy() for name in frame}
    encoder = make_column_transformer(
        (pre.StandardScaler(), ["age"]), (pre.OneHotEncoder(), ["town"])
    )
    for model in (make_pipeline(encoder, wm.SVC(C=100)), wm.TableModel(wm.SVC(C=100))):
        proto = skl2onnx.to_onnx(model.fit(frame, labels), frame, options={"zipmap": False})
        assert run(proto, feed)["label"].tolist() == model.predict(frame).tolist()
