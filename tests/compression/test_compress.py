"""A compressed model keeps its promise on new rows, and is a model like any other."""

import pickle

import numpy as np
import onnxruntime
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import customers

import widemargin as wm
from widemargin import io, kernels
from widemargin.compression.stepwise import ForwardSelection, worth_by_elimination
from widemargin.inspection.wrappers import unwrap
from widemargin.native.threads import Threads

pytestmark = pytest.mark.filterwarnings("error:The model is kept whole")

RNG = np.random.default_rng(0)
X, NEW = RNG.random((2000, 3)) * 2, RNG.random((20_000, 3)) * 2
AMOUNT = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RNG.normal(0, 0.5, len(X))
TWO = np.where(AMOUNT > 1.5, "yes", "no")
FOUR = np.digitize(AMOUNT, [0.3, 1.3, 2.3])


def agreement(exact, small, rows=NEW):
    if is_regressor(exact):
        return r2_score(exact.predict(rows), small.predict(rows))
    return np.mean(exact.predict(rows) == small.predict(rows))


def n_vectors(model):
    return unwrap(model)[1].support_vectors_.shape[0]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (wm.SVC(), TWO),
        (wm.SVC(), FOUR),
        (wm.SVC(multi_class="ovr"), FOUR),
        (wm.SVC(multi_class="ovo_sum"), FOUR),
        (wm.SVC(probability=True, class_weight={"yes": 9}), TWO),
        (wm.SVC(probability=True), FOUR),
        (wm.SVC(class_weight={1: 0}), FOUR),
        (wm.SVC(kernel="linear"), TWO),
        (wm.SVC(kernel="sigmoid", gamma=0.05, coef0=-0.2), TWO),
        (wm.SVC(kernel=kernels.RBF(0.5) * kernels.Polynomial(degree=2)), TWO),
        (wm.NuSVC(nu=0.5), TWO),
        (wm.OneClassSVM(), TWO),
        (wm.SVR(), AMOUNT),
        (wm.SVCCV([1], [0.5], cv=2), TWO),
        (wm.SVMRFE(2), TWO),
        (wm.Thresholded(wm.SVC(), -0.9), TWO),
        (wm.Thresholded(wm.SVC(), 0.9, positive="no"), TWO),
        (wm.Thresholded(wm.SVC(probability=True), 0.15), TWO),
        (wm.Thresholded(wm.SVC(probability=True), 0.85, positive="no"), TWO),
        (make_pipeline(StandardScaler(), wm.SVC()), TWO),
        (wm.Thresholded(make_pipeline(StandardScaler(), wm.SVC()), 0.5), TWO),
        (GridSearchCV(wm.SVC(), {"C": [1]}, cv=2), TWO),
    ],
    ids=lambda each: "" if isinstance(each, np.ndarray) else repr(each),
)
def test_it_agrees_on_new_rows_with_far_fewer_vectors(model, y):
    before = pickle.dumps(exact := clone(model).fit(X, y))
    small = wm.compress(exact, X, 0.98)
    assert type(small) is type(exact)
    assert n_vectors(small) < n_vectors(exact) / 4
    assert 0.98 <= small.agreement_ <= 1
    assert agreement(exact, small) > 0.977
    assert small.agreement_ == pytest.approx(agreement(exact, small), abs=0.01)
    certificate = unwrap(small)[1].certificate_
    assert (certificate.status, certificate.converged) == ("approximation", False)
    assert pickle.dumps(exact) == before


def test_a_rare_class_does_not_vanish():
    exact = wm.Thresholded(wm.SVC(), np.quantile(wm.SVC().fit(X, TWO).decision_function(X), 0.996))
    flagged = exact.fit(X, TWO).predict(NEW[10_000:]) == "yes"
    small = wm.compress(exact, NEW[:10_000])
    assert 0 < flagged.mean() < 0.01
    assert np.mean(small.predict(NEW[10_000:])[flagged] == "yes") > 0.7


def test_a_regressor_holds_on_outlying_rows_that_the_sample_lacks():
    rows = np.vstack([X, 12 * X[:5]])
    exact = wm.SVR(kernel="poly", degree=2, gamma=0.3, coef0=1).fit(rows, [*AMOUNT, *AMOUNT[:5]])
    assert agreement(exact, wm.compress(exact, NEW[:500], 0.9), rows) > 0.9


def test_more_agreement_takes_more_vectors():
    exact = wm.SVC(gamma=3).fit(X, TWO)
    rough, fine = (wm.compress(exact, NEW[:8000], share) for share in (0.9, 0.998))
    assert n_vectors(rough) < n_vectors(fine) / 2
    assert agreement(exact, rough, NEW[8000:]) < 0.99 < 0.997 < agreement(exact, fine, NEW[8000:])


@pytest.mark.parametrize("layouts", ["ss", "sd", "ds"])
def test_sparse_rows_serve_as_dense_ones(layouts):
    trained, given = (sp.csr_matrix(X) if layout == "s" else X for layout in layouts)
    small = wm.compress(wm.SVC().fit(trained, TWO), given, 0.98)
    assert sp.issparse(small.support_vectors_) == sp.issparse(trained)
    assert agreement(wm.compress(wm.SVC().fit(X, TWO), X, 0.98), small) > 0.995


def test_threads_change_no_bit():
    one, three = (
        wm.compress(wm.SVR(gamma=8, n_jobs=n).fit(X, AMOUNT), NEW, 0.9995) for n in (1, 3)
    )
    assert n_vectors(one) > 256
    assert (one.dual_coef_ == three.dual_coef_).all()


@pytest.mark.parametrize("y", [TWO == "yes", FOUR], ids=["two", "four"])
def test_it_saves_exports_and_explains(y, tmp_path):
    small, rows = wm.compress(wm.SVC().fit(X, y.astype(int)), X, 0.98), NEW[:200]
    assert (small.support_vectors_ == X[small.support_]).all()
    wm.save(small, tmp_path / "small.wm")
    loaded = wm.load(tmp_path / "small.wm")
    assert (loaded.agreement_, loaded.certificate_) == (small.agreement_, small.certificate_)
    io.write_libsvm_model(small, tmp_path / "small.model")
    for twin in (loaded, io.to_sklearn(small), io.read_libsvm_model(tmp_path / "small.model")):
        np.testing.assert_allclose(
            twin.decision_function(rows), small.decision_function(rows), 1e-6
        )
    session = onnxruntime.InferenceSession(io.to_onnx(small).SerializeToString())
    assert (session.run(["prediction"], {"X": np.float32(rows)})[0] == small.predict(rows)).all()
    reasons, by_pair = (
        wm.explain(small, rows, X[:5]),
        small.set_params(decision_function_shape="ovo"),
    )
    np.testing.assert_allclose(
        reasons.base + reasons.values.sum(1), by_pair.decision_function(rows)
    )


def test_it_claims_no_multipliers_and_a_refit_is_exact_again():
    exact = wm.SVC(warm_start=True).fit(X, TWO)
    small = wm.compress(exact, X, 0.98)
    assert not hasattr(small, "multipliers_")
    assert wm.margins(small, X, TWO).multiplier is None
    assert small.fit(X, TWO).certificate_.status == "optimal"
    assert small.certificate_.dual == pytest.approx(exact.certificate_.dual, rel=1e-5)
    assert not hasattr(small, "agreement_")


def test_a_table_model_takes_its_raw_table(tmp_path):
    (frame, _, amounts), new = customers(3000), customers(3000, seed=1)[0]
    exact = wm.TableModel().fit(frame, amounts)
    wm.save(wm.compress(exact, frame, 0.98), tmp_path / "small.wm")
    small = wm.load(tmp_path / "small.wm")
    assert n_vectors(small) < n_vectors(exact) / 4
    assert 0.98 < agreement(exact, small, new) == pytest.approx(small.agreement_, abs=0.005)
    assert not hasattr(exact, "agreement_")


@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (wm.SVC(gamma=100, C=100), X, r"of them assure only 0\.\d+"),
        (wm.SVC(), X[:399], "it takes 400 rows to tell, and X has 399"),
        (wm.SVR(epsilon=100), X, "0 of them"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_where_the_data_does_not_allow_it_the_model_stays_whole(model, rows, cause):
    model.fit(X[:600], TWO[:600] == "yes")
    with pytest.warns(UserWarning, match=f"kept whole.*{cause}"):
        whole = wm.compress(model, rows)
    assert whole is not model
    assert (whole.agreement_, whole.certificate_.status) == (1, "optimal")
    np.testing.assert_array_equal(whole.dual_coef_, model.dual_coef_)


def test_bad_requests_are_named():
    exact = wm.SVC().fit(X, TWO)
    for model, rows, share, cause in [
        (exact, X, 99.5, "agreement"),
        (exact, X, 0, "agreement"),
        (exact, X[:, :2], 0.9, "2 features"),
        (wm.SVC(), X, 0.9, "not fitted"),
        (wm.LinearSVC().fit(X, TWO), X, 0.9, "not this LinearSVC"),
        (wm.SVC(kernel=np.inner).fit(X[:50], TWO[:50]), X, 0.9, "that Python computes"),
        (wm.compress(exact, X, 0.9), X, 0.9, "already compressed"),
        (wm.SVC(gamma=50).fit(X[:92], np.arange(92) // 2), X, 0.9, "1,035 binary problems"),
    ]:
        with pytest.raises(ValueError, match=cause):
            wm.compress(model, rows, share)


def test_forward_selection_gains_what_least_squares_does():
    terms, target = RNG.normal(size=(60, 100)), RNG.normal(size=60)
    gram = terms.T @ terms
    selection = ForwardSelection(
        lambda a, b: gram[np.ix_(a, b)], gram.diagonal(), target @ terms, 1e-9
    )
    with Threads(1) as threads:
        for count in (20, 100):
            selection.grow(count, threads)
    assert len(selection.chosen) == 60  # the rank
    assert selection.chosen[0] == np.argmax((target @ terms) ** 2 / gram.diagonal())
    for count in (1, 9, 30, 60):
        own = terms[:, selection.chosen[:count]]
        fitted = own @ np.linalg.lstsq(own, target)[0]
        assert selection.gains[:count].sum() == pytest.approx(fitted @ fitted)


def test_elimination_drops_the_cheapest_term_each_time():
    terms, target = RNG.normal(size=(30, 12)), RNG.normal(size=30)
    with Threads(1) as threads:
        worth = worth_by_elimination(terms.T @ terms, target @ terms, threads)
    left = set(range(12))
    for dropped in np.argsort(worth)[:-1]:
        errors = {j: np.linalg.lstsq(terms[:, [*left - {j}]], target)[1][0] for j in left}
        assert dropped == min(errors, key=errors.get)
        left.remove(dropped)
