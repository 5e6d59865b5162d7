"""The permutation test of `nested_cv`."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn import model_selection as selection
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from widemargin import SVC, SVCCV, SVMRFE, SVR, NuSVR, OneClassSVM, TableModel, nested_cv
from widemargin.selection.outer_fold import OuterFold
from widemargin.selection.relabelling import SharedKernel
from widemargin.selection.shuffles import Shuffles
from widemargin.solvers.driver import Run

pytestmark = pytest.mark.filterwarnings("ignore:(Nearly every|The kernel matrix|The model pred)")
EXACT = {"tol": 1e-10}


def by_refitting(name):
    """A user's function gets a whole model, fitted afresh."""
    return lambda model, X, y, **weights: (
        get_scorer(name)(model, X, y, **weights) if name else model.score(X, y, **weights)
    )


def count_calls(monkeypatch, kind, method):
    calls, original = [], getattr(kind, method)

    def counting(self, *arguments, sample_weight=None):
        calls.append(1)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return original(self, *arguments, **weights)

    monkeypatch.setattr(kind, method, counting)
    return calls


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "n_classes", "scoring", "is_shared"),
    [
        (SVC(kernel="linear", **EXACT), 2, None, True),
        (SVC(class_weight="balanced", **EXACT), 2, "roc_auc", True),
        (SVC(class_weight="balanced", **EXACT), 3, "f1_macro", True),
        (SVC(kernel="poly", multi_class="ovr", class_weight={0: 3}, **EXACT), 4, None, True),
        (make_pipeline(StandardScaler(), "passthrough", SVC(**EXACT)), 3, None, True),
        (TableModel(SVC(kernel="linear", **EXACT)), 2, "balanced_accuracy", True),
        (SVR(**EXACT), 0, None, True),
        (TableModel(SVR(kernel="linear", **EXACT)), 0, "neg_mean_squared_error", True),
        (TableModel(NuSVR(**EXACT)), 0, None, False),
        (TableModel(SVCCV([1, 9], [1], cv=2, scoring="roc_auc")), 2, None, False),
        (make_pipeline(StandardScaler(), SVCCV([1], [1], cv=2, scoring="f1")), 2, None, False),
        (make_pipeline(StandardScaler(), SelectKBest(k=2), SVC()), 2, "f1", False),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), 2, None, False),
        (SVC(probability=True, random_state=0), 2, "neg_log_loss", False),
        (SVC(kernel="sigmoid"), 2, None, False),
    ],
)
def test_sharing_changes_no_score(model, n_classes, scoring, is_shared, weighted, monkeypatch):
    X, y = blobs(45, 5, n_classes or 2)
    y = y if n_classes else 10 + 5 * X[:, 0]
    weights = np.random.default_rng(0).choice([0, 1.1, 2.3, np.pi], 45) if weighted else None
    arguments = {"cv": 3, "permutations": 6, "sample_weight": weights}
    solves = count_calls(monkeypatch, SharedKernel, "responses")
    slow = nested_cv(model, X, y, scoring=by_refitting(scoring), **arguments)
    assert not solves
    quick = nested_cv(model, X, y, scoring=scoring, **arguments)
    assert len(solves) == 3 * is_shared
    assert_allclose(quick.permutation_scores, slow.permutation_scores, rtol=1e-7)
    assert np.ptp(quick.permutation_scores) > 0


@pytest.mark.parametrize("n_rows", [30, 700])
def test_sparse_rows_and_text_labels_share_too(n_rows):
    X, y = blobs(n_rows, 8, density=0.5)
    data = SVC(kernel="linear", **EXACT), sp.csr_array(X), np.array(["no", "yes"], object)[y]
    quick, slow = (
        nested_cv(*data, cv=2, permutations=3, scoring=scoring).permutation_scores
        for scoring in ("accuracy", by_refitting("accuracy"))
    )
    assert_allclose(quick, slow)


@pytest.mark.parametrize("positive", [None, "no"])
def test_the_roc_area_halves_ties(positive):
    X, y = blobs(60, 1)
    data = RidgeClassifier(), X.round(), np.array(["no", "yes"])[y]
    quick = nested_cv(*data, cv=2, permutations=5, scoring="roc_auc", positive=positive)
    slow = nested_cv(*data, cv=2, permutations=5, scoring=by_refitting("roc_auc"))
    assert_allclose(quick.permutation_scores, slow.permutation_scores)


def test_copies_of_rows_get_the_scores_of_a_fit_that_merges_them():
    X, y = blobs(60, 1)
    fold = OuterFold.of(SVC(**EXACT), X.round(), np.arange(40), np.arange(40, 60), {})
    labellings = list(Shuffles.of(y, None, None).draw(10, 0))
    with Run() as run:
        shared = SharedKernel.of(fold, run).responses(labellings)
    for found, labels in zip(shared, labellings, strict=True):
        assert_allclose(found.scores, fold.responses(fold.fit(labels)).scores, atol=1e-8)


def test_only_steps_that_use_labels_are_fitted_again(monkeypatch):
    X, y = blobs(45)
    tables = count_calls(monkeypatch, TableModel, "fit")
    selectors = count_calls(monkeypatch, SVMRFE, "fit")
    encoders = count_calls(monkeypatch, TargetEncoder, "fit_transform")
    nested_cv(TableModel(SVMRFE(2)), X, y, cv=3, permutations=4)
    nested_cv(make_pipeline(TargetEncoder(), SVC()), X.round(), y, cv=3, permutations=4)
    assert (len(tables), len(selectors), len(encoders)) == (3, 15, 15)


def test_the_p_value_counts_ties_and_repeats_for_any_threads():
    X, y = blobs(60)
    X += 2 * y[:, None]
    one, two = (nested_cv(SVC(n_jobs=n), X, y, permutations=400) for n in (1, 2))
    assert_array_equal(one.permutation_scores, two.permutation_scores)
    assert one.p_value == 1 / 401
    assert str(one).endswith("p = 0.0025")
    other = nested_cv(SVC(), X, y, permutations=400, random_state=1)
    assert (other.permutation_scores != one.permutation_scores).any()
    assert nested_cv(DummyClassifier(), X, y, permutations=9).p_value == 1


@pytest.mark.parametrize(
    "cv",
    [
        5,
        list(selection.StratifiedKFold(5).split(np.zeros(20), np.arange(20) % 2)),
        selection.StratifiedKFold(10),
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=3, random_state=0),
    ],
    ids=["within", "given", "small", "repeated"],
)
def test_folds_are_as_well_stratified_under_the_null(cv):
    """If they were not, the commonest class of training would be the rarer in the test."""
    found = nested_cv(
        DummyClassifier(), np.zeros((20, 1)), np.arange(20) % 2, cv=cv, permutations=9
    )
    assert_array_equal(found.permutation_scores, 0.5)


def test_folds_that_ignore_labels_stay_and_labels_cross_them(monkeypatch):
    X, y = blobs(16)
    X += 2 * y[:, None]
    fits = count_calls(monkeypatch, SVC, "fit")
    found = nested_cv(SVC(), X, y, cv=selection.LeaveOneOut(), permutations=30)
    assert len(fits) == 16
    assert found.permutation_scores.mean() < 0.6 < found.mean


def test_given_folds_that_are_too_small_are_warned_of():
    X, y = blobs(12)
    with pytest.warns(UserWarning, match="too few permutations within"):
        nested_cv(SVC(), X, y, cv=selection.StratifiedKFold(6).split(X, y), permutations=30)


def test_groups_exchange_one_label_and_shuffle_several():
    groups = np.array([0, 0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 0])
    labels = np.array([0, 0, 1, 1, 1, 1, 0, 1, 2, 0, 1, 9])
    shuffles = Shuffles.of(labels, groups, np.append(np.ones(11), 0))
    drawn = np.unique(list(shuffles.draw(1000, 0)), axis=0)
    assert len(drawn) == 3 * 6 * 2 == round(np.exp(shuffles.log_count))
    assert_array_equal(drawn[:, [0, 3, 3]], drawn[:, [1, 4, 5]])
    for rows in ([0, 2, 3], [6, 7, 8], [9, 10], [11]):
        assert (np.sort(drawn[:, rows]) == np.sort(labels[rows])).all()


def test_noise_with_repeated_patients_is_seldom_significant():
    groups, p_values = np.arange(20).repeat(3), []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(20, 30))[groups]
        found = nested_cv(SVC(kernel="linear"), X, groups % 2, groups=groups, permutations=19)
        p_values.append(found.p_value)
    assert np.mean(np.less_equal(p_values, 0.1)) <= 0.2
    assert 0.35 < np.mean(p_values) < 0.7


def test_unequal_groups_get_new_folds_that_keep_them_whole():
    groups = np.arange(12).repeat(np.arange(12) // 2 + 1)
    seen = []

    def scorer(model, X, y):
        seen.append(tuple(np.unique(X)))
        assert len(X) == np.isin(groups, X).sum()
        assert len(set(zip(X[:, 0], y, strict=True))) == len(seen[-1])
        return 0.0

    arguments = {"groups": groups, "scoring": scorer, "cv": 3, "permutations": 5}
    found = nested_cv(DummyClassifier(), groups[:, None], groups % 2, **arguments)
    assert_array_equal(found.permutation_scores, 0)
    assert len(set(seen)) > 3


def test_an_outlier_detector_is_tested():
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.repeat([1, -1], [51, 9])
    X[51:] *= 8
    assert nested_cv(OneClassSVM(nu=0.2), X, y, cv=3, permutations=19).p_value == 0.05


def test_trouble_is_told_once():
    X, y = blobs(40)
    with pytest.warns(ConvergenceWarning) as caught:
        nested_cv(SVC(max_iter=1), X, y, cv=2, permutations=10)
    assert [str(each.message)[:13] for each in caught].count("With permuted") == 1
    assert len(caught) == 3
    y = np.isin(np.arange(40), [0, 39]).astype(int)
    with pytest.warns(UserWarning, match="of 50 permutations have no score.*one class"):
        found = nested_cv(SVC(), X, y, cv=selection.KFold(2), permutations=50)
    assert 0 < np.isnan(found.permutation_scores).sum() < 50
    assert found.p_value > np.isnan(found.permutation_scores).mean()


def test_progress_counts_every_fold_and_ctrl_c_ends_the_test(capsys, monkeypatch):
    X, y = blobs(40)
    nested_cv(SVC(), X, y, cv=2, permutations=10, verbose=True)
    assert "22/22" in capsys.readouterr().err

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SharedKernel, "responses", interrupt)
    with pytest.raises(KeyboardInterrupt):
        nested_cv(SVC(), X, y, permutations=10)
