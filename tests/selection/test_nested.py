"""What `nested_cv` gives besides its scores, and what it takes."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import widemargin as wm
from widemargin import SVC, SVCCV, SVMRFE, SVR, OneClassSVM, TableModel, nested_cv
from widemargin.selection.choices import kept_features
from widemargin.selection.nested import NestedScore

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix|The model pred)")
SHUFFLED = selection.StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_out_of_fold_answers_are_in_the_rows_order(n_classes):
    X, y = blobs(60, 4, n_classes)
    model = SVC(probability=True, random_state=0)
    found = nested_cv(model, X, y, cv=SHUFFLED)
    answers = found.predictions, found.decision_scores, found.probabilities
    for ours, name in zip(answers, ["predict", "decision_function", "predict_proba"], strict=True):
        assert_allclose(ours, selection.cross_val_predict(model, X, y, cv=SHUFFLED, method=name))
    assert found.selected is found.p_value is found.permutation_scores is None


def test_answers_where_folds_are_no_partition_or_lack_a_class():
    X, y = blobs(60)
    repeated = list(selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(X))
    first, both = (nested_cv(SVC(), X, y, cv=cv) for cv in (repeated[:3], repeated))
    assert_array_equal(first.decision_scores, both.decision_scores)
    assert nested_cv(SVC(), X, y, cv=repeated[:2]).predictions is None
    lacking = nested_cv(SVC(), X, np.append(y[:-1], 2), cv=repeated[:3])
    assert lacking.predictions.shape == (60,)
    assert lacking.decision_scores is None


def test_models_that_predict_nothing_or_several_things():
    X, y = blobs(60)
    found = nested_cv(PCA(2), X, y)
    assert_allclose(found.scores, selection.cross_val_score(PCA(2), X, y))
    assert found.predictions is None
    both = np.column_stack([y, 1 - y])
    assert nested_cv(KNeighborsClassifier(), X, both).predictions.shape == (60, 2)


class Counting(SVC):
    calls = 0

    def predict(self, X):
        Counting.calls += 1
        return super().predict(X)


def test_several_metrics_on_text_labels_ask_each_model_once():
    X, y = blobs(60)
    y[::7] = 1 - y[::7]
    names, Counting.calls = ["recall", "f1", "roc_auc", "accuracy"], 0
    found = nested_cv(Counting(), X, np.array(["b", "a"])[y], scoring=names, positive="a")
    assert Counting.calls == 5
    expected = selection.cross_validate(SVC(), X, y, scoring=names)
    assert list(found.metrics) == names
    for name in names:
        assert_allclose(found.metrics[name], expected[f"test_{name}"])
    assert_array_equal(found.scores, found.metrics["recall"])


def test_a_users_scorer_and_a_tuners_own_score_get_the_model():
    X, y = blobs(60)
    y[::7] = 1 - y[::7]
    tuner = SVCCV([3], [0.1], scoring="roc_auc")
    scoring = {"own": None, "C": lambda model, X, y: model.best_estimator_.C, "auc": "roc_auc"}
    found = nested_cv(tuner, X, y, scoring=scoring).metrics
    assert_array_equal(found["own"], found["auc"])
    assert found["C"].tolist() == [3] * 5


class Cut(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.estimator_, self.threshold_ = clone(self.estimator).fit(X, y), 0.25
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X):
        return self.estimator_.predict(X)


class Chosen(Cut):
    def fit(self, X, y):
        self.best_estimator_ = super().fit(X, y).estimator_
        del self.threshold_
        return self


def genes():
    X, y = np.random.default_rng(0).normal(size=(60, 6)), np.arange(60) % 2
    X[:, [1, 4]] += 4 * y[:, None]
    columns = {f"g{i}": pa.chunked_array([x[:9], x[9:]]) for i, x in enumerate(X.T)}
    return X, {"same": np.ones(60), "site": np.array(["x", "y", "z"] * 20)} | columns, y


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: TableModel(Cut(Chosen(model))),
        lambda model: Cut(Chosen(TableModel(model))),
        lambda model: Chosen(TableModel(make_pipeline(Cut(model)))),
    ],
)
def test_choices_are_seen_through_any_wrappers(wrap):
    _, table, y = genes()
    model = wrap(make_pipeline(SVMRFE(2, C=0.01), SVCCV([2], [0.5], cv=2)))
    found = nested_cv(model, table, y, cv=2)
    assert found.best_params == [{"threshold": 0.25, "C": 2, "gamma": 0.5}] * 2
    assert [kept.tolist() for kept in found.selected] == [["g1", "g4"]] * 2
    assert found.feature_names[:4].tolist() == ["site=x", "site=y", "site=z", "g0"]
    assert found.feature_names[found.feature_frequency == 1].tolist() == ["g1", "g4"]
    assert kept_features(model.fit(table, y)).tolist() == ["g1", "g4"]


def test_features_without_names_have_numbers():
    X, _, y = genes()
    model = make_pipeline(SelectFromModel(SVC(kernel="linear", C=0.01)), SVC())
    found = nested_cv(model, X, y, cv=2)
    assert [kept.tolist() for kept in found.selected] == [[1, 4]] * 2
    assert found.best_params == [{}] * 2
    assert kept_features(SVC().fit(X, y)) is None


@pytest.mark.parametrize("model", [OneClassSVM(nu=0.2), TableModel(OneClassSVM(nu=0.2))], ids=repr)
def test_an_outlier_detector_is_scored_as_a_classifier(model):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.repeat([1, -1], [54, 6])
    X[54:] *= 8
    scoring = {"own": None, "f1": "f1", "auc": "roc_auc"}
    found = nested_cv(model, X, y, cv=3, scoring=scoring, positive=-1)
    tests = [test for _, test in selection.StratifiedKFold(3).split(X, y)]
    f1 = [metrics.f1_score(y[rows], found.predictions[rows], pos_label=-1) for rows in tests]
    assert_allclose(found.metrics["f1"], f1)
    assert found.mean == pytest.approx(np.mean(found.predictions == y))
    assert found.metrics["auc"].mean() > 0.9
    ranked = nested_cv(model, X, (y > 0).astype(int), cv=SHUFFLED, scoring="roc_auc")
    assert_array_equal(ranked.scores, nested_cv(model, X, y, cv=SHUFFLED, scoring="roc_auc").scores)


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (SVC, {"positive": 7}, "not one of the classes"),
        (SVR, {"positive": 1}, "no classifier"),
        (SVC, {"scoring": ["f1", "nope"]}, "nope"),
        (SVC, {"scoring": []}, "scoring"),
        (SVC, {"permutations": -1}, "permutations"),
        (SVC, {"permutations": 5, "random_state": "a"}, "seed"),
        (SVC, {"permutations": 5, "sample_weight": 1 + np.arange(20) % 2}, "class_weight"),
        (SVR, {"permutations": 5, "y": np.ones(20)}, "all are the same"),
        (SVR, {"permutations": 5, "y": np.eye(20)}, "one label for each row"),
        (SVC, {"X": {"a": np.ones(20), "b": np.ones(19)}}, "one length"),
        (SVC, {"X": {"a": np.ones(19)}}, "inconsistent numbers"),
        (OneClassSVM, {}, "-1 for outliers"),
    ],
)
def test_bad_input_is_refused_before_any_fit(model, arguments, cause, monkeypatch):
    monkeypatch.setattr(model, "fit", lambda *_, **__: pytest.fail("it was fitted"))
    with pytest.raises(ValueError, match=cause):
        nested_cv(model(), **{"X": blobs(20)[0], "y": np.arange(20) % 2} | arguments)


def test_a_result_is_saved_whole_and_an_older_one_still_opens(tmp_path):
    X, table, y = genes()
    model = SVC().fit(X, y)
    model.nested_ = nested_cv(TableModel(SVMRFE(2)), table, y, cv=2, permutations=2)
    wm.save(model, tmp_path / "model")
    np.testing.assert_equal(vars(wm.load(tmp_path / "model").nested_), vars(model.nested_))
    old = NestedScore(np.ones(2), [{}, {}], None, None)
    for name in list(vars(old))[4:]:
        del vars(old)[name]
    old = pickle.loads(pickle.dumps(old))
    assert (old.predictions, old.p_value, str(old)) == (None, None, "1 ± 0 over 2 folds")
