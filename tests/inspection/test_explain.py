"""Shapley values, against their definition: a weighted sum over all sets of columns."""

import _thread
import itertools
import math
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, PowerTransformer, StandardScaler

import widemargin as wm
from widemargin import SVC, SVR, TableModel, explain
from widemargin.discriminant import MinimumDistanceClassifier
from widemargin.inspection import product_shares, sampled_shares
from widemargin.kernels import RBF, ChiSquared, Laplacian, Linear, Polynomial


def by_definition(score, X, background):
    """[row, column] or [row, column, score], for arrays or data frames."""
    n_columns, n_typical = X.shape[1], len(background)
    sets = list(itertools.product([False, True], repeat=n_columns))
    cases = np.array(list(itertools.product(range(len(X)), range(len(sets)), range(n_typical))))
    own, typical = np.asarray(X)[cases[:, 0]], np.asarray(background)[cases[:, 2]]
    mixed = np.where(np.array(sets)[cases[:, 1]], own, typical)
    if isinstance(X, pd.DataFrame):
        mixed = pd.DataFrame(mixed, columns=X.columns).astype(X.dtypes)
    scores = score(mixed)
    means = scores.reshape(len(X), len(sets), n_typical, *scores.shape[1:]).mean(axis=2)
    worth = {members: means[:, place] for place, members in enumerate(sets)}
    values = np.zeros((len(X), n_columns, *scores.shape[1:]))
    for members, j in itertools.product(sets, range(n_columns)):
        if not members[j]:
            gain = worth[*members[:j], True, *members[j + 1 :]] - worth[members]
            values[:, j] += gain / (n_columns * math.comb(n_columns - 1, sum(members)))
    return values


def score_of(model):
    return getattr(model, "decision_function", model.predict)


def assert_is_definition(model, X, background, form=lambda rows: rows, score=None):
    score, result = score or score_of(model), explain(model, form(X), form(background))
    expected = by_definition(score, X, background)
    assert abs(expected).max() > 1e-4
    assert result.exact
    assert result.values.shape == result.error.shape == expected.shape
    assert not result.error.any()
    assert_allclose(result.values, expected, rtol=0, atol=1e-9)
    assert_allclose(result.base + result.values.sum(axis=1), score(X), rtol=0, atol=1e-9)
    return result


def made(n_classes=2, n_rows=90, n_columns=5):
    """Rows that are not negative, with zeros and repeated cells."""
    random = np.random.default_rng(0)
    X = random.random((n_rows, n_columns)) * 2 * (random.random((n_rows, n_columns)) < 0.7)
    X[:, 1] = X[:, 1].round()
    amount = X[:, 0] * X[:, 2] + X[:, 1] - X[:, 3] + random.normal(0, 0.3, n_rows)
    return X, amount.argsort().argsort() * n_classes // n_rows if n_classes else amount


def made_table(n_words=12):
    random, n_rows = np.random.default_rng(0), 120
    words = [f"word{number}" for number in range(n_words)]
    table = pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "age": np.where(random.random(n_rows) < 0.3, np.nan, random.normal(40, 9, n_rows)),
            "job": random.choice(["clerk", "cook", "nurse", None], n_rows),
            "remark": [" ".join(random.choice(words, 8)) for _ in range(n_rows)],
            "income": random.normal(3e4, 5e3, n_rows),
        }
    )
    amount = table.income / 5 + 900 * (table.job == "cook") + 60 * table.age.fillna(40)
    return table, amount.to_numpy()


def grades(amount, count=2):
    return np.array(["low", "high", "top"])[amount.argsort().argsort() * count // len(amount)]


EXACT_KERNELS = {
    "linear": "linear",
    "rbf": "rbf",
    "laplacian": Laplacian(0.4),
    "chi-squared": ChiSquared(0.5),
    "product": RBF(0.2) * Laplacian(0.3) * RBF(0.1) * ChiSquared(0.2),
    "sum": 2 * RBF(0.5) + 0.3 * Linear() + Laplacian(0.2) * RBF(1),
    "low degrees": Polynomial(1, 0.5, 2) + Polynomial(0) + Polynomial(0) * RBF(),
}
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])


@FORMS
@pytest.mark.parametrize("kernel", EXACT_KERNELS.values(), ids=EXACT_KERNELS)
def test_exact_kernels(kernel, form):
    X, y = made()
    X[0] = X[5] = 0
    assert_is_definition(SVC(kernel=kernel).fit(form(X), y), X[:4], X[3:9], form)


@FORMS
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (SVR(), 0),
        (wm.NuSVR(kernel="linear"), 0),
        (wm.OneClassSVM(nu=0.2), 0),
        (wm.LinearSVR(), 0),
        (wm.Lasso(0.05), 0),
        (wm.NuSVC(), 2),
        (wm.LinearSVC(), 2),
        (wm.LinearSVC(), 3),
        (MinimumDistanceClassifier(), 2),
        (SVC(decision_function_shape="ovo"), 4),
        (SVC(decision_function_shape="ovo", kernel="linear"), 4),
        (SVC(multi_class="ovr"), 3),
        (wm.SVCCV(Cs=[1, 10], gammas=[0.3], cv=2), 2),
        (wm.SVRCV(Cs=[1, 10], gammas=[0.3], cv=2), 0),
        (GridSearchCV(SVC(), {"C": [1, 10]}, cv=2), 2),
    ],
    ids=str,
)
def test_estimators(model, n_classes, form):
    X, y = made(n_classes)
    assert_is_definition(model.fit(form(X), y), X[:3], X[3:7], form)


def test_several_targets():
    X, y = made(0)
    result = assert_is_definition(wm.Ridge().fit(X, np.c_[y, y**2]), X[:3], X[3:7])
    assert result.outputs == ("target 0", "target 1")


@pytest.mark.parametrize("n_words", [12, 600], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "estimator",
    [SVC(), SVR(), wm.LinearSVC(), wm.Ridge(), SVC(kernel=Laplacian(0.1) + Linear())],
    ids=str,
)
def test_a_tables_own_columns_are_the_players(estimator, n_words):
    table, amount = made_table(n_words)
    model = TableModel(estimator, kinds={"remark": "text"})
    model.fit(table, grades(amount) if hasattr(estimator, "decision_function") else amount)
    assert sp.issparse(model.transform(table)) == (n_words == 600)
    rows = table[:4].copy()
    rows.loc[0, ["job", "remark"]] = "pilot", "nothing known"
    assert rows.age.isna().any()
    result = assert_is_definition(model, rows, table[3:8])
    assert list(result.names) == list(table)
    assert not result.values[:, 0].any()


@pytest.mark.parametrize("estimator", [SVC(), wm.LinearSVR()], ids=str)
def test_a_table_model_brings_its_background(estimator):
    table, amount = made_table()
    table, y = table[:30], (grades(amount) if isinstance(estimator, SVC) else amount)[:30]
    model = TableModel(estimator).fit(table, y)
    expected = by_definition(score_of(model), table[:2], table)
    assert_allclose(explain(model, table[:2][list(table)[::-1]]).values, expected, atol=1e-9)


def test_features_that_are_eliminated_get_nothing():
    X, y = made()
    model = wm.SVMRFE(3, kernel="rbf").fit(X, y)
    result = assert_is_definition(model, X[:3], X[3:7])
    assert_array_equal(result.values.any(axis=0), model.support_)
    model.background_ = X[3:7]
    assert_array_equal(explain(model, X[:3]).values, result.values)

    table, amount = made_table()
    model = TableModel(wm.SVMRFE(6, kernel="rbf")).fit(table[:30], grades(amount)[:30])
    result = assert_is_definition(model, table[:3], table[:30])
    assert_allclose(explain(model, table[:3]).values, result.values, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_pipeline_of_steps_that_keep_columns_apart():
    X, y = made()
    X[::2, 3] = X[:, 1] = np.nan  # the imputer drops the empty column
    frame = pd.DataFrame(X, columns=list("abcde"))
    scaling = make_pipeline(PowerTransformer(), "passthrough", StandardScaler())
    model = make_pipeline(SimpleImputer(), scaling, SelectKBest(k=3), SVC()).fit(frame, y)
    assert list(assert_is_definition(model, frame[:3], frame[3:7]).names) == list("abcde")


@pytest.mark.parametrize(
    "model", [SVC(), wm.SVCCV(Cs=[1], gammas=[1], cv=2), wm.SVMRFE(3)], ids=str
)
@pytest.mark.filterwarnings("error")
def test_a_data_frame_names_the_columns(model):
    X, y = made()
    frame = pd.DataFrame(X, columns=list("abcde"))
    result = assert_is_definition(model.fit(frame, y), frame[:2], frame[2:5])
    assert list(result.names) == list("abcde")
    with pytest.raises(ValueError, match="same order"):
        explain(model, frame[list("edcba")], frame)


def test_a_threshold_leaves_the_score():
    table, amount = made_table()
    model = FixedThresholdClassifier(TableModel(SVC())).fit(table, grades(amount))
    model.threshold_ = 0.3
    assert_array_equal(explain(model, table).values, explain(model.estimator_, table).values)


def by_integral(model, X, background):
    """The formula, with enough nodes for any polynomial of that degree."""
    nodes, weights = np.polynomial.legendre.leggauss(X.shape[1] // 2 + 1)
    t, values = (nodes[:, None, None] + 1) / 2, np.zeros(X.shape)
    for (number, row), other in itertools.product(enumerate(X), background):
        a, b = (np.exp(-model.gamma_ * (model.support_vectors_ - x) ** 2) for x in (row, other))
        factors = t * a + (1 - t) * b + 1e-200
        integrals = np.tensordot(weights / 2, factors.prod(axis=2, keepdims=True) / factors, 1)
        values[number] += model.dual_coef_[0] @ ((a - b) * integrals) / len(background)
    return values


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("gamma", [1e-5, "scale", 0.05, 1, 1e4])
@pytest.mark.parametrize("n_columns", [24, 49, 300])
def test_wide_rows_lose_nothing_to_fewer_nodes(n_columns, gamma):
    X, y = made(n_rows=40, n_columns=n_columns)
    X[:, 2:] += 0.1 * np.random.default_rng(1).random((40, n_columns - 2))
    model, rows = SVC(gamma=gamma).fit(X, y), np.vstack([X[0], X[1] + 0.01])
    expected = by_integral(model, rows, X[5:8])
    assert abs(expected).max() > 1e-6
    assert_allclose(explain(model, rows, X[5:8]).values, expected, rtol=0, atol=1e-13)


def test_far_cells_and_common_offsets_cost_no_digits():
    X, y = made()
    model, rows = SVC(gamma=0.5).fit(X, y), X[:6].copy()
    rows[0, 0], rows[1, 2], rows[4, 2] = 1e9, 40, -1e100
    assert_is_definition(model, rows[:3], rows[3:])
    assert_is_definition(SVC(gamma=0.5).fit(X + 2**20, y), X[:3] + 2**20, X[3:6] + 2**20)


def test_a_million_columns_of_which_few_are_used():
    X, y = made()
    places, narrow = np.array([3, 70, 5000, 60000, 999999]), sp.csr_matrix(X)
    wide = sp.csr_matrix((narrow.data, places[narrow.indices], narrow.indptr), (len(X), 10**6))
    for model in (SVC(gamma=0.5), wm.LinearSVC(tol=1e-10)):
        values = explain(model.fit(wide, y), wide[:2], wide[2:4]).values
        assert_allclose(
            values[:, places], explain(model.fit(X, y), X[:2], X[2:4]).values, atol=1e-6
        )
        assert np.count_nonzero(values.any(axis=0)) <= len(places)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_nothing_to_share(kernel):
    X, y = made(0)
    zeros = np.zeros((2, 5))
    assert not explain(SVR(kernel=kernel).fit(X, y), zeros, zeros).values.any()
    flat = SVR(kernel=kernel, epsilon=100).fit(X, y)
    assert not len(flat.support_)
    assert not explain(flat, X[:2], X[2:4]).values.any()


@FORMS
def test_threads_batches_and_other_rows_change_no_bit(form, monkeypatch):
    X, y = made(3, n_rows=400)
    model, background = SVC(n_jobs=1).fit(form(X), y), form(X[:9])
    whole = explain(model, form(X), background).values
    assert_array_equal(explain(model, form(X[7:8]), background).values, whole[7:8])
    assert_array_equal(explain(model.set_params(n_jobs=3), form(X), background).values, whole)
    monkeypatch.setattr(product_shares, "_ROWS_AT_ONCE", 300)
    monkeypatch.setattr(product_shares, "_TASK_CYCLES", 1)
    assert_array_equal(explain(model, form(X), background).values, whole)
    monkeypatch.setattr(product_shares, "_BACKGROUND_AT_ONCE", 10)
    assert_allclose(explain(model, form(X), background).values, whole, atol=1e-12)


def test_ctrl_c_stops_it(monkeypatch):
    X, y = made(n_rows=3000, n_columns=30)
    model, real, left = SVC().fit(X, y), product_shares._add_shares, []
    explain(model, X[:1], X[:1])
    once = threading.Lock()

    def interrupted(tickets, *arguments):
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        real(tickets, *arguments)
        left.append(arguments[-1][-1].any())

    monkeypatch.setattr(product_shares, "_add_shares", interrupted)
    with pytest.raises(KeyboardInterrupt):
        explain(model, X, X[:200])
    assert left == [False] * len(left) != []
    assert not any(thread.name.startswith("widemargin") for thread in threading.enumerate())


SAMPLED_KERNELS = {
    "poly": Polynomial(4, 0.3),
    "sigmoid": wm.kernels.Sigmoid(0.3, -1),
    "mixed": RBF(0.3) * Linear(),
    "function": lambda A, B: (1 + 0.3 * sp.csr_array(A @ B.T).toarray()) ** 3,
}


@FORMS
@pytest.mark.parametrize("kernel", SAMPLED_KERNELS.values(), ids=SAMPLED_KERNELS)
def test_sampled_values_lie_within_their_errors(kernel, form):
    X, y = made(3, n_columns=6)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(form(X), y)
    result = explain(model, form(X[:12]), form(X[10:18]))
    misses = result.values - by_definition(model.decision_function, X[:12], X[10:18])
    assert not result.exact
    assert np.mean(abs(misses) <= 3 * result.error + 1e-10) > 0.95
    assert 0.6 < np.linalg.norm(misses) / np.linalg.norm(result.error) < 1.5
    assert_allclose(result.base + result.values.sum(axis=1), model.decision_function(X[:12]))
    assert_array_equal(explain(model, form(X[5:6]), form(X[10:18])).values, result.values[5:6])
    assert "Sampled" in str(result)
    assert f"standard errors up to {result.error.max():.2g}" in str(result)


@pytest.mark.parametrize("n_words", [12, 600], ids=["dense", "sparse"])
def test_sampling_a_table_in_the_targets_units(n_words):
    table, amount = made_table(n_words)
    model = TableModel(SVR(kernel="poly", coef0=1), kinds={"remark": "text"}).fit(table, amount)
    result = explain(model, table[:5], table[5:9])
    misses = result.values - by_definition(model.predict, table[:5], table[5:9])
    assert abs(misses).max() > 1e-3
    assert (abs(misses) <= 5 * result.error + 1e-8).all()
    assert_allclose(result.base + result.values.sum(axis=1), model.predict(table[:5]))


def test_updating_dot_products_equals_scoring_rows(monkeypatch):
    table, amount = made_table()
    kernel = 2 * Polynomial(3, 0.1) * Linear() + Polynomial(2)
    model = TableModel(SVC(kernel=kernel)).fit(table, grades(amount, 3))
    scored = explain(model, table[:3], table[2:6])
    monkeypatch.setattr(sampled_shares, "_ENTRIES_AT_ONCE", 500)
    assert_allclose(explain(model, table[:3], table[2:6]).values, scored.values, atol=1e-10)
    monkeypatch.setattr(sampled_shares, "WIDE", 1)
    monkeypatch.setattr(sampled_shares, "_score_walks", lambda *_: pytest.fail("scored rows"))
    updated = explain(model, table[:3], table[2:6])
    assert_allclose([updated.values, updated.error], [scored.values, scored.error], atol=1e-10)


def test_toward_a_class():
    X, amount = made(0)
    two = explain(SVC().fit(X, grades(amount)), X[:2], X[2:6])
    assert two.outputs == ("low vs high",)
    assert_array_equal(two.toward(["low", "high"]), two.values * [[1], [-1]])

    y = grades(amount, 3)
    rest = explain(wm.LinearSVC().fit(X, y), X[:2], X[2:6])
    assert rest.outputs == ("high vs the rest", "low vs the rest", "top vs the rest")
    assert_array_equal(rest.toward(["top", "high"]), [rest.values[0, :, 2], rest.values[1, :, 0]])
    pairs = explain(SVC().fit(X, y), X[:2], X[2:6])
    assert pairs.outputs == ("high vs low", "high vs top", "low vs top")

    model = SVC(multi_class="ovo_sum").fit(*made(5))
    means = by_definition(model.decision_function, X[:5], X[5:8]) / 4
    labels, result = [3, 0, 4, 1, 2], explain(model, X[:5], X[5:8])
    assert_allclose(result.toward(labels), means[range(5), :, labels], atol=1e-10)
    assert_allclose(result.toward(2), means[..., 2], atol=1e-10)

    outliers = explain(wm.OneClassSVM().fit(X), X[:2], X[2:6])
    assert_array_equal(outliers.toward([-1, 1]), outliers.values * [[-1], [1]])


def test_printing_leads_with_the_largest():
    X, y = made(n_columns=12)
    model = SVC().fit(X, y)
    one, many = explain(model, X[:1], X[1:9]), explain(model, X, X[1:9])
    lines, largest = str(one).splitlines(), abs(one.values[0]).argmax()
    assert lines[0] == "Exact Shapley values of 1 vs 0, for 1 row."
    assert lines[1].endswith(f"to {model.decision_function(X[:1])[0]:.4g}:")
    assert lines[2].split() == [f"x{largest}", f"{one.values[0, largest]:+.4g}"]
    assert lines[-1] == "  and 2 more"
    assert str(many).splitlines()[2].split()[0] == f"x{abs(many.values).mean(axis=0).argmax()}"


def test_it_is_saved_with_a_model(tmp_path):
    X, amount = made(0)
    model = SVC().fit(X, grades(amount, 3))
    model.reasons_ = result = explain(model, X[:3], X[3:6])
    wm.save(model, tmp_path / "model.wm")
    for twin in (wm.load(tmp_path / "model.wm").reasons_, pickle.loads(pickle.dumps(result))):
        assert str(twin) == str(result)
        assert_array_equal(twin.toward("top"), result.toward("top"))


X, y = made()


def explained(model, rows=X, background=X[:3], training=X):
    return explain(model.fit(training, y), rows, background)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: explained(SVC(), background=None), "as background, or train it again"),
        (lambda: explained(SVC(), background=X[:, :3]), "background .* 3 features"),
        (lambda: explained(SVC(), background=X[:0]), "background .* 0 sample"),
        (lambda: explained(SVC(), background=X[0]), "background .* 2D"),
        (lambda: explained(SVC(), X[:, :3]), "X has 3 features"),
        (lambda: explained(SVC(), X * np.nan), "NaN"),
        (lambda: explained(SVC(kernel=ChiSquared()), -X), "negative"),
        (lambda: explained(SVC(kernel="precomputed"), training=X @ X.T), "precomputed"),
        (lambda: explained(SVC(kernel=lambda A, B: X @ X.T), training=["a"] * 90), "whole objects"),
        (
            lambda: explained(SVC(kernel=wm.kernels.Spectrum(1)), training=["a"] * 90),
            "whole objects",
        ),
        (lambda: explained(make_pipeline(PCA(), SVC())), "see through PCA"),
        (lambda: explained(make_pipeline(Normalizer(), SVC())), "see through Normalizer"),
        (lambda: explained(make_pipeline(SimpleImputer(add_indicator=True), SVC())), "Imputer"),
        (lambda: explained(svm.SVC()), "from_sklearn"),
        (lambda: explained(wm.SVCCV(Cs=[1], gammas=[1], cv=2, refit=False)), "refit=True"),
        (lambda: explained(TableModel(), background={"a": [1]}), "background .* no column"),
        (lambda: explained(SVR()).toward(0), "no classes"),
        (lambda: explained(SVC()).toward("yes"), "no class 'yes'. It has 0, 1"),
        (lambda: explained(SVC()).toward([0, 1]), "90 rows"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize(("width", "cause"), [(3 * 10**6, "fewer rows"), (10**9, "hash to fewer")])
def test_too_many_values_are_refused(width, cause):
    rows = sp.csr_matrix((X[:, 0], np.arange(90), np.arange(91)), (90, width))
    with pytest.raises(ValueError, match=cause):
        explained(SVC(gamma=1), rows, rows[:2], rows)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        explain(TableModel(), X)
