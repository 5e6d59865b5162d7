"""A table model's graph takes raw columns, and answers as the model does."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from tables import SPELLINGS, customers

import widemargin as wm
from widemargin import io

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FRAME, LABELS, AMOUNTS = customers()
NEW = customers(4 * len(SPELLINGS), seed=1, towns=7)[0].assign(job=SPELLINGS * 4)
NEW.loc[:1, "joined"] = np.nan, np.inf


def run(model, frame=NEW):
    proto = io.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    kinds = {"tensor(double)": float, "tensor(string)": object}
    feed = {each.name: frame[each.name].to_numpy(kinds[each.type]) for each in session.get_inputs()}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True)), list(feed)


@pytest.mark.parametrize(
    "model",
    [
        wm.TableModel(),
        wm.TableModel(wm.SVC(probability=True)),
        wm.TableModel(wm.LinearClassifier("log_loss", alpha=0.01)),
        wm.TableModel(wm.SVCCV([1, 10], [0.1], cv=2)),
        wm.TableModel(wm.OneClassSVM(nu=0.3)),
        wm.TableModel(make_pipeline(MinMaxScaler(), wm.SVC())),
        wm.TableModel(wm.Thresholded(wm.SVC(), -0.6)),
        wm.TableModel(wm.Thresholded(wm.SVC(), 0.6, positive="nö")),
        wm.TableModel(wm.Thresholded(wm.SVC(probability=True), 0.9, positive="nö")),
        wm.Thresholded(wm.TableModel(wm.LinearClassifier("log_loss", alpha=0.01)), 0.2),
    ],
    ids=repr,
)
def test_raw_columns_give_the_models_answers(model):
    outputs, inputs = run(model.fit(FRAME, LABELS))
    assert inputs == ["age", "job", "joined", "town"]
    assert len(set(model.predict(NEW))) == 2
    assert outputs.pop("prediction").tolist() == model.predict(NEW).tolist()
    np.testing.assert_allclose(outputs.pop("scores"), model.decision_function(NEW), atol=1e-9)
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(outputs.pop("probabilities"), model.predict_proba(NEW), 1e-8)
    for holder in (model, model.estimator_):
        if isinstance(holder, wm.Thresholded):
            assert outputs.pop("threshold").tolist() == [holder.threshold] * len(NEW)
    assert not outputs


def test_a_regressor_answers_in_the_targets_units_with_all_digits():
    model = wm.TableModel().fit(FRAME, AMOUNTS)
    np.testing.assert_allclose(run(model)[0]["prediction"], model.predict(NEW), 0, 1e-4)


def test_hundreds_of_categories():
    frame, labels, _ = customers(3000, towns=700)
    model = wm.TableModel(wm.LinearSVC()).fit(frame, labels)
    assert model.columns_[-1].width > 512
    np.testing.assert_allclose(run(model, frame)[0]["scores"], model.decision_function(frame), 1e-7)


def test_a_category_named_like_a_gap_is_no_gap():
    frame = pd.DataFrame({"cover": ["None", "", "full"] * 10})
    model = wm.TableModel().fit(frame, [0, 1, 2] * 10)
    new = pd.DataFrame({"cover": np.array(["None", np.nan, "full"], object)})
    assert run(model, new)[0]["prediction"].tolist() == [0, 1, 2]


def test_categories_match_as_training_wrote_them(tmp_path):
    frame = pd.DataFrame({"size": ["<50 m²", "1º", "Other…", "はい（毎日）", "น้ำ", "m²", "Ⅷ"] * 5})
    wm.save(wm.TableModel().fit(frame, np.arange(35) % 7), tmp_path / "model.wm")
    outputs, _ = run(wm.load(tmp_path / "model.wm"), " " + frame[:7])
    assert outputs["prediction"].tolist() == list(range(7))


def test_only_the_selected_columns_are_inputs():
    labels = (FRAME["joined"] > 1.700005e9) | (FRAME["town"] == "town 3")
    model = wm.TableModel(wm.SVMRFE(2), kinds={"job": "text"}).fit(FRAME, labels)
    outputs, inputs = run(model)
    assert inputs == ["joined", "town"]
    np.testing.assert_allclose(outputs["scores"], model.decision_function(NEW), atol=1e-9)


def test_a_column_may_have_an_outputs_name():
    names = {"age": "scores", "job": "prediction", "joined": "X", "town": "prediction_"}
    model = wm.TableModel().fit(FRAME.rename(columns=names), LABELS)
    outputs, _ = run(model, new := NEW.rename(columns=names))
    assert list(outputs) == ["prediction__", "scores_"]
    assert outputs["prediction__"].tolist() == model.predict(new).tolist()


def test_the_graph_tells_its_classes_and_units():
    table = {"share": ["10%", "20%", "70%", "80%"], "mass": ["1 kg", "2 kg", "4 kg", "3 kg"]}
    proto = io.to_onnx(wm.TableModel().fit(table, ["b", "b", "a", "a"]))
    assert [each.doc_string for each in proto.graph.input] == ["80% is 80", "in kg"]
    facts = {each.key: each.value for each in proto.metadata_props}
    assert (json.loads(facts["classes"]), facts["certificate"]) == (["a", "b"], "optimal")
    assert proto.opset_import[0].version == 17


def test_text_and_foreign_steps_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="text column 'town'"):
        io.to_onnx(wm.TableModel(kinds={"town": "text"}).fit(FRAME, LABELS), tmp_path / "m.onnx")
    with pytest.raises(TypeError, match="step 'pca'"):
        io.to_onnx(wm.TableModel(make_pipeline(PCA(2), wm.SVC())).fit(FRAME, LABELS))
    assert not list(tmp_path.iterdir())
