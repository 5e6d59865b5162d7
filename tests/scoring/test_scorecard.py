"""`scorecard`, against scikit-learn's metrics and its models that know nothing."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

import widemargin as wm
from widemargin.scoring.interval import interval


def rare(n_rows, seed=0, shift=1.5, labels=("common", "rare")):
    rng = np.random.default_rng(seed)
    codes = (rng.random(n_rows) < 0.15).astype(int)
    return rng.normal(size=(n_rows, 3)) + shift * codes[:, None], np.array(labels)[codes]


@pytest.mark.parametrize("labels", [("common", "rare"), ("z", "a"), (1, 0), (False, True)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_two_classes(labels, is_weighted):
    model, (X, y) = wm.SVC().fit(*rare(300, labels=labels)), rare(400, 1, labels=labels)
    weights = np.random.default_rng(0).integers(4, size=400) if is_weighted else None
    card, given = wm.scorecard(model, X, y, sample_weight=weights), {"sample_weight": weights}
    truth, said = y == labels[1], model.predict(X) == labels[1]
    scores = model.decision_function(X) * (1 if model.classes_[1] == labels[1] else -1)
    assert card["positive"] == labels[1]
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert card[name] == pytest.approx(getattr(metrics, f"{name}_score")(truth, said, **given))
    for name in ("roc_auc", "average_precision"):
        assert card[name] == pytest.approx(
            getattr(metrics, f"{name}_score")(truth, scores, **given)
        )
    baseline, always = card["baseline"], np.ones(400, bool)
    assert baseline["accuracy"] == pytest.approx(metrics.accuracy_score(truth, ~always, **given))
    assert baseline["f1"] == pytest.approx(metrics.f1_score(truth, always, **given))
    assert baseline["average_precision"] == pytest.approx(np.average(truth, weights=weights))
    headline = card["headline"]
    assert headline["name"] == "balanced_accuracy"
    assert 0.5 == headline["baseline"] < headline["low"] < headline["score"] < headline["high"] < 1


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_each_of_several_classes(shape):
    rng = np.random.default_rng(0)
    y = np.array(["x", "y", "z"])[np.arange(300) % 3]
    X = rng.normal(size=(300, 3)) + 1.5 * np.eye(3)[np.arange(300) % 3]
    model = wm.SVC(decision_function_shape=shape).fit(X[:150], y[:150])
    card = wm.scorecard(model, X[150:], y[150:], scoring="f1", positive="y")
    expected = metrics.classification_report(y[150:], model.predict(X[150:]), output_dict=True)
    for own in card["classes"]:
        assert [own[name] for name in ("precision", "recall", "f1", "rows")] == pytest.approx(
            list(expected[own["label"]].values())
        )
        assert ("roc_auc" in own) == (shape == "ovr")  # three pairs are no scores of three classes
    assert card["headline"]["score"] == pytest.approx(expected["y"]["f1-score"])


@pytest.mark.parametrize(
    ("name", "strategy"),
    [("matthews_corrcoef", None), ("neg_log_loss", "prior"), ("jaccard", "constant")],
)
def test_any_scorer_leads(name, strategy):
    X, y = rare(400, 1, labels=(0, 1))
    model = wm.SVC(probability=True, random_state=0).fit(*rare(300))
    headline = wm.scorecard(model, X, model.classes_[y], scoring=name)["headline"]
    numbered = wm.SVC(probability=True, random_state=0).fit(*rare(300, labels=(0, 1)))
    assert headline["score"] == pytest.approx(metrics.get_scorer(name)(numbered, X, y))
    assert headline["baseline"] < headline["low"] < headline["score"] < headline["high"]
    if strategy:
        dummy = DummyClassifier(strategy=strategy, constant=1).fit(X, y)
        assert headline["baseline"] == pytest.approx(metrics.get_scorer(name)(dummy, X, y))


def test_regression():
    X = rare(200)[0]
    y = np.exp(X[:, 0])
    model = wm.SVR().fit(X[:100], y[:100])
    card, data = wm.scorecard(model, X[100:], y[100:]), (X[100:], y[100:])
    assert card["headline"]["score"] == pytest.approx(model.score(*data))
    for name, strategy, scorer in [
        ("rmse", "mean", "root_mean_squared"),
        ("mae", "median", "mean_absolute"),
    ]:
        scorer, dummy = metrics.get_scorer(f"neg_{scorer}_error"), DummyRegressor(strategy=strategy)
        assert card[name] == pytest.approx(-scorer(model, *data))
        assert card["baseline"][name] == pytest.approx(-scorer(dummy.fit(*data), *data))


@pytest.mark.parametrize("labels", [("fine", "fraud"), (0, 1), (1, -1)])
def test_an_outlier_detector_on_any_labels(labels):
    X, y = rare(400, shift=3, labels=labels)
    model = wm.OneClassSVM(nu=0.05).fit(X[y == labels[0]])
    card = wm.scorecard(model, X, y)
    assert card["f1"] == pytest.approx(metrics.f1_score(y == labels[1], model.predict(X) == -1))
    assert card["roc_auc"] > 0.95


def test_a_regressors_figures_are_plain_numbers():
    X, y = np.arange(40.0)[:, None], np.arange(40.0) ** 1.1
    assert "np." not in repr(wm.scorecard(wm.Ridge().fit(X, y), X, y))


def test_a_model_that_has_learnt_nothing_gets_a_warning():
    model = wm.SVC(class_weight="balanced").fit(*rare(300, shift=0))
    with pytest.warns(UserWarning, match="better than one that knows nothing"):
        assert not wm.scorecard(model, *rare(300, 1, shift=0))["headline"]["beats_baseline"]


@pytest.mark.parametrize("n_right", [0, 75, 140, 150])
def test_the_interval_of_an_accuracy_is_wilsons(n_right):
    is_right = np.arange(150) < n_right
    found = interval(lambda is_kept: is_right[is_kept].mean(), np.arange(150), 150)
    assert found == pytest.approx(binomtest(n_right, 150).proportion_ci(method="wilson"), abs=2e-3)


def test_the_interval_covers_the_true_score():
    model = wm.SVC().fit(*rare(300))
    X, y = rare(60_000, 1)
    truth, said = y == "rare", model.predict(X) == "rare"

    def f1(rows):
        return 2 * (truth[rows] & said[rows]).sum() / (truth[rows].sum() + said[rows].sum())

    whole, covered = f1(slice(None)), 0
    for rows in np.arange(60_000).reshape(200, 300):
        low, high = interval(lambda is_kept, rows=rows: f1(rows[is_kept]), np.arange(300), 45)
        covered += low <= whole <= high
    assert 182 <= covered <= 198


def test_copies_within_a_group_are_no_more_evidence():
    model, (X, y) = wm.SVC().fit(*rare(300)), rare(150, 1)
    rows = np.arange(150).repeat(10)
    once, grouped = wm.scorecard(model, X, y), wm.scorecard(model, X[rows], y[rows], groups=rows)
    assert grouped["headline"] == pytest.approx(once["headline"])
    assert wm.scorecard(model, X[rows], y[rows])["headline"]["low"] > once["headline"]["low"] + 0.03


@pytest.mark.parametrize(
    ("model", "change", "arguments", "message"),
    [
        (wm.SVC(), np.char.upper, {}, "none of the model's classes"),
        (wm.SVC(), np.copy, {"scoring": metrics.get_scorer("f1")}, "the name of a scorer"),
        (wm.SVC(), np.copy, {"scoring": "f2"}, "'f2' is not a valid"),
        (wm.OneClassSVM(), np.copy, {"positive": "rar"}, "not one of the classes"),
    ],
)
def test_mistakes(model, change, arguments, message):
    X, y = rare(100)
    with pytest.raises(ValueError, match=message):
        wm.scorecard(model.fit(X, y), X, change(y), **arguments)
