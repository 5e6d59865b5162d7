"""Choosing for the class that matters: `Thresholded`, and `positive` in the tuners."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import GroupKFold, ShuffleSplit, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin as wm
from widemargin.selection.threshold import best_cut

RNG = np.random.default_rng(0)
IS_RARE = RNG.random(300) < 0.15
X = RNG.normal(size=(300, 3)) + IS_RARE[:, None]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["f1", "balanced_accuracy", "matthews_corrcoef", "accuracy"])
@pytest.mark.parametrize("weights", [np.ones(120), RNG.integers(4, size=120)], ids=["", "weighted"])
def test_no_cut_is_better(name, weights):
    measure = getattr(metrics, name if "_corr" in name else f"{name}_score")
    values, truth = X[:120].sum(axis=1).round(1), IS_RARE[:120]
    best = max(measure(truth, values >= cut, sample_weight=weights) for cut in np.unique(values))
    cut = best_cut(values, truth, weights, name)
    assert measure(truth, values >= cut, sample_weight=weights) == pytest.approx(best)


@pytest.mark.parametrize("labels", [("no", "yes"), ("stay", "churn")])
def test_the_cut_comes_from_held_out_scores(labels):
    y, groups = np.array(labels)[IS_RARE.astype(int)], np.arange(300) // 3
    inner, sign = wm.SVC(C=30), 1 if labels[1] > labels[0] else -1
    model = wm.Thresholded(inner, scoring="f1", cv=GroupKFold(4)).fit(X, y, groups=groups)
    held_out = cross_val_predict(
        inner, X, y, groups=groups, cv=GroupKFold(4), method="decision_function"
    )
    assert model.positive_ == labels[1]
    assert model.threshold_ == pytest.approx(best_cut(sign * held_out, IS_RARE, np.ones(300), "f1"))
    scores = inner.fit(X, y).decision_function(X)
    assert np.array_equal(model.decision_function(X), scores)
    assert np.array_equal(model.predict(X) == labels[1], sign * scores >= model.threshold_)


def test_with_probabilities_the_cut_is_on_them():
    model = wm.Thresholded(wm.SVC(probability=True), 0.8, positive=False).fit(X, IS_RARE)
    assert np.array_equal(~model.predict(X), model.predict_proba(X)[:, 0] >= 0.8)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (wm.Thresholded(scoring="roc_auc"), "Every threshold has the same roc_auc"),
        (wm.Thresholded(positive="yes"), "not one of the classes"),
        (wm.Thresholded(wm.SVR()), "for a classifier"),
        (wm.Thresholded(wm.SVC(probability=True), 2), "a probability"),
        (wm.Thresholded(threshold="best"), "'auto'"),
        (wm.Thresholded(cv=ShuffleSplit(2, random_state=0)), "each row once"),
    ],
)
def test_mistakes(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, IS_RARE)


def test_a_conversion_never_drops_the_threshold(tmp_path):
    model = wm.Thresholded(threshold=-0.5).fit(X, IS_RARE.astype(int))
    for convert in (
        wm.io.to_sklearn,
        lambda m: wm.io.write_libsvm_model(m, tmp_path / "m"),
    ):
        with pytest.raises(ValueError, match="cannot hold a threshold"):
            convert(model)


@pytest.mark.parametrize(("positive", "is_one"), [(None, IS_RARE), ("stay", ~IS_RARE)])
def test_a_tuner_scores_text_labels_as_it_would_their_codes(positive, is_one):
    y, grid = np.where(IS_RARE, "churn", "stay"), ([1, 10], [0.3])
    arguments = {"scoring": ["f1", "average_precision", "recall"], "refit": "f1"}
    on_text = wm.SVCCV(*grid, positive=positive, **arguments).fit(X, y)
    on_codes = wm.SVCCV(*grid, **arguments).fit(X, is_one.astype(int))
    for name in arguments["scoring"]:
        key = f"mean_test_{name}"
        np.testing.assert_allclose(on_text.cv_results_[key], on_codes.cv_results_[key], atol=2e-3)
    assert on_text.score(X, y) == pytest.approx(on_codes.score(X, is_one.astype(int)))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([wm.Thresholded(wm.SVC(tol=1e-10), 0.0)])
def test_estimator_checks(estimator, check):
    check(estimator)
