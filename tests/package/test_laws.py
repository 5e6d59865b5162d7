"""Laws that hold on any data, tried on seeded random data."""

import csv

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy.optimize import linprog, minimize
from sklearn.base import clone
from sklearn.datasets import load_digits

import widemargin as wm
from widemargin.cli.commands import main
from widemargin.io import table_style, table_text
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
seeds = pytest.mark.parametrize("seed", range(3))
LOSSES = ["squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"]
PENALTIES = ["l2", "l1", "elasticnet", None]


def regression(seed, width=5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(80, width))
    return X, X[:, :3] @ random.normal(size=3) + 0.3 * random.normal(size=80)


# Each model for a target that is `s` times as large.
REGRESSORS = {
    "lasso": lambda s: wm.Lasso(0.05 * s),
    "ridge": lambda s: wm.Ridge(3),
    "linear-svr": lambda s: wm.LinearSVR(C=s, epsilon=0.1 * s, penalize_intercept=False, tol=1e-7),
    "sgd": lambda s: wm.LinearRegressor(solver="sgd", random_state=0),
    "sgd-tube": lambda s: wm.LinearRegressor(
        "epsilon_insensitive", epsilon=0.1 * s, alpha=0.01 / s, solver="sgd", random_state=0
    ),
    "svr": lambda s: wm.SVR(C=s, epsilon=0.1 * s, tol=1e-4 * s),
    "nu-svr": lambda s: wm.NuSVR(C=s, tol=1e-4 * s),
    "svr-cv": lambda s: wm.SVRCV([s, 30 * s], [0.01, 0.1], epsilon=0.1 * s, tol=1e-4 * s, cv=3),
    "table": lambda s: wm.TableModel(wm.SVR(tol=1e-4)),
}
for _loss in LOSSES:
    for _penalty in PENALTIES[:2] + PENALTIES[3:]:
        REGRESSORS[f"{_loss}-{_penalty}"] = lambda s, loss=_loss, penalty=_penalty: (
            wm.LinearRegressor(
                loss,
                penalty=penalty,
                alpha=0.02 * s ** ((loss != "epsilon_insensitive") - (penalty == "l2")),
                epsilon=0.2 * s,
                tol=1e-7,
            )
        )


@pytest.mark.parametrize(("seed", "scale", "shift"), [(0, 1, 1.7e9), (1, 1e5, -3e11), (2, 1e-6, 1)])
@pytest.mark.parametrize("name", REGRESSORS)
def test_predictions_follow_a_shifted_and_scaled_target(name, seed, scale, shift):
    X, y = regression(seed)
    plain, moved = REGRESSORS[name](1).fit(X, y), REGRESSORS[name](scale).fit(X, scale * y + shift)
    assert moved.certificate_.status == plain.certificate_.status
    assert_allclose(
        (moved.predict(X) - shift) / scale, plain.predict(X), atol=0.1 if "sgd" in name else 3e-3
    )


@pytest.mark.parametrize("width", [5, 400])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_shift_of_the_target_leaves_the_objective(loss, penalty, width):
    X, y = regression(0, width)
    model = wm.LinearRegressor(loss, penalty=penalty, alpha=0.05)
    plain, moved = (clone(model).fit(X, y + shift).certificate_ for shift in (0, 1.7e9))
    assert moved.converged
    assert moved.primal == pytest.approx(plain.primal, rel=2e-4, abs=1e-9)


def unbalanced(seed):
    X, y = blobs(300, 4, 2 + seed % 2, seed=seed)
    kept = (y == 0) | (np.random.default_rng(seed).random(300) < 0.3)
    factors = np.array([0.5, 4, 2])
    return X[kept], y[kept], dict(enumerate(factors[: y.max() + 1])), factors[y[kept]]


@seeds
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(gamma=0.2),
        wm.SVC(gamma=0.2, probability=True, random_state=0),
        wm.SVC(gamma=0.2, probability=True, random_state=0, multi_class="ovr"),
        wm.NuSVC(nu=0.4, gamma=0.5, probability=True, random_state=0),
        wm.LinearSVC(),
        wm.LinearClassifier("log_loss"),
        wm.SVCCV([0.1, 1, 10], [0.03, 0.3], cv=3, probability=True, random_state=0),
        wm.SVCCV(cv=3),
        wm.SVMRFE(cv=3),
        wm.TableModel(wm.SVC(gamma=0.2, probability=True, random_state=0)),
    ],
    ids=repr,
)
def test_a_class_weight_equals_the_same_sample_weights(model, seed):
    X, y, by_class, by_row = unbalanced(seed)
    name = "estimator__class_weight" if isinstance(model, wm.TableModel) else "class_weight"
    one = clone(model).set_params(**{name: by_class}).fit(X, y)
    other = clone(model).fit(X, y, sample_weight=by_row)
    assert_array_equal(one.predict(X), other.predict(X))
    if hasattr(one, "predict_proba"):
        assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-6)
    if hasattr(one, "cv_results_"):
        assert_allclose(one.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"])


def random_frame(seed, n_rows=60):
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return pd.Series(values).where(random.random(n_rows) > 0.1)

    return pd.DataFrame(
        {
            "size": with_gaps(random.normal(size=n_rows).round(6)),
            "thousandths": (random.integers(1000, 9999, n_rows) / 1000),
            "count": random.integers(-3, 400, n_rows) // 50,
            "rooms": with_gaps(random.integers(1, 5, n_rows)),
            "tiny": 1e-9 * random.integers(1, 99, n_rows) / 4,
            "colour": with_gaps(random.choice(["red", "grün", "it's", 'a "b", c'], n_rows)),
            "open": random.random(n_rows) < 0.5,
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 99, n_rows), "D"),
            "note": [" ".join(random.choice(list("abcdefgh"), 4) + "x") for _ in range(n_rows)],
            "y": random.choice(["no", "yes"], n_rows),
        }
    )


@seeds
def test_one_table_gives_one_model_in_every_form(seed, tmp_path):
    frame = random_frame(seed)
    X, arrow = frame.drop(columns="y"), pa.table(frame.drop(columns="y"))
    model = wm.TableModel(wm.SVC(tol=1e-9))
    models = [clone(model).fit(form, frame["y"]) for form in (X, arrow, pl.DataFrame(arrow))]
    writers = {
        "a.csv": lambda path: frame.to_csv(path, index=False),
        "b.csv": lambda path: frame.to_csv(path, sep=";", decimal=",", na_rep=""),
        "c.csv": lambda path: pl.DataFrame(pa.table(frame)).write_csv(path, quote_style="always"),
        "a.xlsx": lambda path: frame.to_excel(path, index=False),
        "a.parquet": lambda path: frame.sample(frac=1, random_state=0).to_parquet(path),
        "b.parquet": lambda path: duckdb.from_arrow(pa.table(frame)).write_parquet(path),
    }
    for name, write in writers.items():
        write(path := str(tmp_path / name))
        line = ["train", path, "--target", "y", "--tol", "1e-9", "-o", f"{path}.wm"]
        assert CliRunner().invoke(main, line).exit_code == 0
        models.append(wm.load(f"{path}.wm"))
    for found in models:
        kinds = [column.kind for column in found.columns_ if column.width]
        assert kinds == ["number"] * 5 + ["category", "category", "text"]
        assert_allclose(found.decision_function(X), models[0].decision_function(arrow), atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_what_csv_writer_writes_is_read_back_cell_for_cell(seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    if seed % 2:
        monkeypatch.setattr(table_style, "SAMPLE_CHARACTERS", 300)
        monkeypatch.setattr(table_text, "BLOCK_CHARACTERS", 200)
    pieces = [
        "a",
        "Bc",
        "1",
        "2.5",
        "é",
        " ",
        "'",
        '"',
        ",",
        ";",
        "\t",
        "|",
        "\\",
        "\n",
        "\r\n",
        "#",
    ]
    odds = random.dirichlet(np.full(len(pieces), 0.5))
    header = [f"name{place}" for place in range(random.integers(2, 6))]
    rows = [
        ["".join(random.choice(pieces, random.integers(0, 5), p=odds)) for _ in header]
        for _ in range(random.integers(1, 200))
    ]
    rows = [row for row in rows if "".join(row).strip()] or [["a"] * len(header)]
    dialect = {
        "delimiter": ",;\t|"[seed // 2 % 4],
        "quoting": csv.QUOTE_ALL if seed % 5 == 0 else csv.QUOTE_MINIMAL,
        "lineterminator": "\n" if seed % 3 else "\r\n",
    }
    with open(tmp_path / "a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    table = read_table(tmp_path / "a.csv", Dialect(), header[-1:] if seed % 7 else [])
    assert list(table) == header
    found = zip(*(column.to_pylist() for column in table.values()), strict=True)
    # Spaces after a separator are not data.
    assert [[(cell or "").lstrip(" ") for cell in row] for row in found] == [
        [cell.lstrip(" ") for cell in row] for row in rows
    ]


def least_one_norm_objective(X, y, alpha, epsilon=None):
    """Of the hinge or, with `epsilon`, the tube's loss, under a 1-norm: a linear programme."""
    n, d = X.shape
    scores = np.hstack([X, -X, np.ones((n, 1))])
    if epsilon is None:
        A, b = np.hstack([-y[:, None] * scores, -np.eye(n)]), -np.ones(n)
    else:
        A, b = np.block([[scores, -np.eye(n)], [-scores, -np.eye(n)]]), np.r_[y, -y] + epsilon
    costs = np.r_[np.ones(2 * d), 0, np.full(n, 1 / n / alpha)]
    return (
        alpha
        * linprog(costs, A, b, bounds=[(0, None)] * 2 * d + [(None, None)] + [(0, None)] * n).fun
    )


@pytest.mark.parametrize("seed", range(12))
def test_optimal_is_within_tol_of_a_linear_programmes_optimum(seed):
    random = np.random.default_rng(seed)
    X, y = regression(seed, random.choice([3, 20, 150]))
    alpha, shift = 10 ** random.uniform(-9, -1), 10 ** random.uniform(0, 9)
    if seed % 2:
        model = wm.LinearRegressor("epsilon_insensitive", penalty="l1", alpha=alpha).fit(
            X, y + shift
        )
        optimum = least_one_norm_objective(X, y, alpha, model.epsilon)
    else:
        model = wm.LinearClassifier(penalty="l1", alpha=alpha).fit(X, y > 0)
        optimum = least_one_norm_objective(X, np.sign(y), alpha)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.primal == pytest.approx(optimum, rel=1.1 * model.tol)


@pytest.mark.parametrize("C", [1e3, 1e6, 1e8])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_optimal_at_a_large_c_is_the_widest_margin(loss, C):
    X, y = load_digits(n_class=2, return_X_y=True)
    signed = (2 * y[:, None] - 1) * np.column_stack([X, np.ones(len(X))])
    margins = {"type": "ineq", "fun": lambda w: signed @ w - 1, "jac": lambda w: signed}
    widest = minimize(
        lambda w: (w @ w / 2, w), np.zeros(65), jac=True, constraints=margins, tol=1e-14
    )
    model = wm.LinearSVC(loss=loss, C=C).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.primal == pytest.approx(widest.fun, rel=1.1 * model.tol)
