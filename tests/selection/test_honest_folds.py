"""No level of folds splits a group, and class weights count in a search's score."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from reference import blobs
from sklearn import model_selection as selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin import SVC, SVCCV, SVMRFE, SVRCV, TableModel, nested_cv

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix|The model pred)")
routing = pytest.mark.parametrize("routed", [False, True])


def patients(seed=0, width=300):
    """Noise: 20 patients, with 3 near copies of each."""
    random = np.random.default_rng(seed)
    groups = np.tile(np.arange(20), 3)
    X = random.normal(size=(20, width))[groups] + 0.1 * random.normal(size=(60, width))
    return X, groups % 2, groups


def test_noise_scores_as_noise():
    model = SVMRFE(32, step="halve")
    found = [nested_cv(model, X, y, groups=g).mean for X, y, g in map(patients, range(4))]
    assert 0.3 < np.mean(found) < 0.7
    assert nested_cv(model, *patients()[:2]).mean > 0.9


def test_a_table_of_noise_scores_as_noise_when_c_and_the_count_are_chosen():
    model = TableModel(SVMRFE(step="halve", Cs=[0.01, 1], cv=2))
    sets = [patients(seed, width=64) for seed in range(4)]
    assert 0.3 < np.mean([nested_cv(model, X, y, groups=g, cv=3).mean for X, y, g in sets]) < 0.7
    assert nested_cv(model, *sets[0][:2], cv=3).mean > 0.9


@pytest.mark.parametrize(
    "tuner",
    [SVCCV([1], [1e-3]), SVRCV([1], [1e-3]), SVMRFE(step="halve", min_features_to_select=64)],
    ids=repr,
)
def test_a_tuners_own_folds_keep_groups_whole(tuner):
    X, y, groups = patients()
    split, whole = (
        tuner.fit(X, y, groups=given).cv_results_["mean_test_score"].max()
        for given in (None, np.char.add("patient ", groups.astype(str)))
    )
    assert whole < split - 0.25


class Spy(SVC):
    """Records the patients of each fit. Column 0 rises with their number."""

    sizes = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        Spy.sizes += np.unique(X[:, 0], return_counts=True)[1].tolist()
        return super().fit(X, y, sample_weight)


@routing
@pytest.mark.parametrize(
    "model",
    [
        selection.GridSearchCV(Spy(), {"C": [1]}, cv=3),
        make_pipeline(StandardScaler(), selection.GridSearchCV(Spy(), {"C": [1]})),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(Spy(), cv=2)),
        TableModel(selection.GridSearchCV(Spy(), {"C": [1]}, cv=3)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_inner_folds_keep_groups_whole(model, routed):
    X, y, groups = patients(width=3)
    X[:, 0], Spy.sizes = groups + 0.5, []
    with sklearn.config_context(enable_metadata_routing=routed):
        nested_cv(model, X, y, groups=groups, cv=2)
    assert set(Spy.sizes) == {3}


def test_folds_that_groups_cannot_reach_are_refused():
    X, y, groups = patients(width=3)
    model = selection.GridSearchCV(SVMRFE(cv=2), {"C": [1]}, cv=2)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        nested_cv(model, X, y, groups=groups, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        assert len(nested_cv(model, X, y, groups=groups, cv=2).scores) == 2


@pytest.mark.parametrize(
    ("cv", "cause"),
    [
        (selection.StratifiedKFold(3), "StratifiedKFold ignores them"),
        (selection.LeaveOneOut(), "LeaveOneOut ignores them"),
        (selection.PredefinedSplit(np.arange(60) // 30), "rows of one group"),
        ([(np.arange(30), np.arange(30, 60))], "rows of one group"),
        (25, "25 folds need at least 25 groups"),
    ],
)
def test_folds_that_split_a_group_are_refused(cv, cause):
    X, y, groups = patients(width=3)
    with pytest.raises(ValueError, match=cause):
        nested_cv(SVC(), X, y, cv=cv, groups=groups)
    with pytest.raises(ValueError, match=cause):
        SVCCV([1], [1], cv=cv).fit(X, y, groups=groups)


def test_an_inner_splitter_that_ignores_groups_is_refused():
    X, y, groups = patients(width=3)
    with pytest.raises(ValueError, match="KFold ignores them"):
        nested_cv(make_pipeline(SVCCV([1], [1], cv=selection.KFold(2))), X, y, groups=groups)


@pytest.mark.parametrize(
    "model",
    [
        SVCCV([1, 10], [0.1], cv=2),
        make_pipeline(StandardScaler(), SVCCV([1, 10], [0.1], cv=2)),
        TableModel(SVCCV([1, 10], [0.1], cv=2)),
        make_pipeline(TableModel(SVC())),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_and_groups_arrive_with_and_without_routing(model):
    X, y = blobs(90)
    given = {"groups": np.arange(90) // 6, "sample_weight": 1 + 5.0 * y, "cv": 3}
    expected = nested_cv(model, X, y, **given).scores
    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(nested_cv(model, X, y, **given).scores, expected)
    assert (nested_cv(model, X, y, cv=3, groups=given["groups"]).scores != expected).any()


@pytest.mark.parametrize("asks", ["table", "estimator"])
def test_routing_through_a_table_model_and_its_file(asks, tmp_path):
    X, y = blobs(90)
    weights = 1 + 5.0 * y
    with sklearn.config_context(enable_metadata_routing=True):
        model = TableModel(SVC())
        (model if asks == "table" else model.estimator).set_fit_request(sample_weight=True)
        wm.save(make_pipeline(model).fit(X, y, sample_weight=weights)[0], tmp_path / "model")
        again = make_pipeline(wm.load(tmp_path / "model")).fit(X, y, sample_weight=weights)
    expected = TableModel(SVC()).fit(X, y, sample_weight=weights).decision_function(X)
    assert_allclose(again.decision_function(X), expected)
    assert_allclose(model.decision_function(X), expected)


def rare(n_rows=400):
    X, y = blobs(n_rows, 3)
    kept = (y == 0) | (np.arange(n_rows) % 16 == 1)
    return X[kept], y[kept]


def test_balanced_class_weights_are_judged_by_balanced_accuracy():
    one, other = (
        SVCCV([1, 100], [0.01, 10], class_weight="balanced", scoring=scoring).fit(*rare())
        for scoring in (None, "balanced_accuracy")
    )
    assert_allclose(one.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"])
    plain = SVCCV([1, 100], [0.01, 10], class_weight="balanced", scoring="accuracy").fit(*rare())
    assert (one.best_params_["gamma"], plain.best_params_["gamma"]) == (0.01, 10)


def test_leaving_one_out_does_not_cancel_the_class_weights():
    (X, y), cv = rare(100), selection.LeaveOneOut()
    found = SVCCV([1], [0.1], class_weight="balanced", cv=cv, tol=1e-8).fit(X, y).best_score_
    guesses = selection.cross_val_predict(
        SVC(gamma=0.1, class_weight="balanced", tol=1e-8), X, y, cv=cv
    )
    assert found == pytest.approx(sklearn.metrics.balanced_accuracy_score(y, guesses))
