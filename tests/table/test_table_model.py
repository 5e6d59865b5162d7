import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score

import widemargin
from widemargin import TableModel
from widemargin.discriminant import LeastSquaresClassifier
from widemargin.table.spelling import parse_number
from widemargin.table.target import task_of

N = 60
Y = np.arange(N) % 2
NOISE = np.random.default_rng(0).normal(size=N)


def fit(**columns):
    return TableModel(LeastSquaresClassifier()).fit(columns, Y)


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "size": np.where(np.arange(N) == 3, np.nan, 1000 * Y + 100 * NOISE),
            "colour": pd.Categorical(np.array(["red", "green", None])[np.arange(N) % 3]),
            "count": pd.array([None, *range(N // 2), *range(N // 2 - 1)], "Int64"),
            "open": NOISE > 0,
            "when": pd.date_range("2020-01-01", periods=N),
        }
    )


@pytest.mark.parametrize(
    ("name", "cells", "kind", "note"),
    [
        ("x", ["?", *NOISE[1:].astype(str)], "number", "1 missing: '?'"),
        ("x", ["NA", "EU"] * 30, "category", "'EU', 'NA'"),
        ("x", ["1,5", "2"] * 30, "number", "decimal comma"),
        ("x", ["1", "2", "many"] * 20, "category", "'1', '2', 'many'"),
        ("x", ["Male", "Male", "male.", "Aa", "AA"] * 12, "category", "'Male', 'AA', 'Aa'"),
        ("x", ["1", ""] * 30, "category", "one value, and gaps"),
        ("x", [f"k{n}" for n in range(N)], "ignore", "looks like an ID"),
        ("x", list(range(N)), "ignore", "looks like an ID"),
        ("user_id", [n**3 for n in range(N)], "ignore", "looks like an ID"),
        ("price", [n**3 for n in range(N)], "number", ""),
        ("shop_id", [1, 2, 3] * 20, "number", "named like an ID"),
        ("x", ["2020-01-31", "1/2/2020", "3 Feb 2020 10:30"] * 20, "ignore", "dates"),
        ("x", [""] * N, "ignore", "empty"),
        ("x", [7] * N, "ignore", "the same in every row"),
        ("x", [f"call me at {n + 10}" for n in range(N)], "text", "63 words"),
    ],
)
def test_what_a_column_means(name, cells, kind, note):
    column = fit(noise=NOISE, **{name: cells}).columns_[1]
    assert (column.kind, column.note) == (kind, note)


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1 234,5 €", ",", 1234.5),
        ("12,34,567", ".", 1234567),
        ("(12)", ".", -12),
        ("12-", ".", -12),
        ("−1e3", ".", -1000),
        ("45%", ".", 45),
        ("0,123", ".", np.nan),
        ("1,2", ".", np.nan),
        ("1_0", ".", np.nan),
        ("1e999", ".", np.nan),
        ("e5", ".", np.nan),
    ],
)
def test_spellings_of_numbers(text, mark, number):
    np.testing.assert_equal(parse_number(text, mark), number)


def test_numbers_are_imputed_and_standardised():
    cells = [None, *NOISE[1:]]
    filled = np.append(np.median(NOISE[1:]), NOISE[1:])
    expected = (filled - filled.mean()) / filled.std()
    np.testing.assert_allclose(fit(x=cells).transform({"x": cells})[:, 0], expected)


def test_a_word_among_numbers_is_named():
    with pytest.warns(UserWarning, match="'x' holds 'about 3'"):
        assert fit(x=["about 3", *NOISE[1:]]).columns_[0].kind == "number"


def test_text_is_tf_idf():
    words = np.random.default_rng(0).integers(10, 900, (N, 12)).astype(str)
    texts = [" ".join(row) + " The the" for row in words[np.arange(N) % 50]]
    rows = fit(text=texts).transform({"text": texts})
    assert sp.issparse(rows)
    np.testing.assert_allclose(rows.toarray(), TfidfVectorizer().fit_transform(texts).toarray())


def test_columns_match_by_name_and_unseen_categories_are_zeros():
    model = fit(size=NOISE, colour=["red", "blue"] * 30)
    rows = model.transform({"extra": [0, 0], "COLOUR": ["red", "pink"], "size": [NOISE.mean()] * 2})
    np.testing.assert_allclose(rows, [[0, 0, 1], [0, 0, 0]], atol=1e-12)
    with pytest.raises(ValueError, match="no column 'size'"):
        model.predict({"colour": ["red"]})


def test_a_frame_and_its_text_give_the_same_features(frame):
    text = frame.astype(object).where(frame.notna(), "").map(str)
    models = [TableModel(LeastSquaresClassifier()).fit(table, Y) for table in (frame, text)]
    kinds = [column.kind for column in models[0].columns_]
    assert kinds == ["number", "category", "number", "category", "ignore"]
    assert np.array_equal(models[0].transform(frame), models[1].transform(text))


def test_kinds_override_the_guess():
    table = {"zip": [10, 20, 30] * 20, "leak": Y}
    model = TableModel(LeastSquaresClassifier(), kinds={"Zip": "category", "leak": "ignore"})
    assert model.fit(table, Y).transform(table).shape == (N, 3)
    for kinds, cause in (({"zap": "text"}, "no column 'zap'"), ({"zip": "code"}, "one of")):
        with pytest.raises(ValueError, match=cause):
            model.set_params(kinds=kinds).fit(table, Y)


def test_a_serial_number_is_kept_if_it_is_all_there_is():
    assert fit(x=list(range(N))).columns_[0].kind == "number"


def test_the_default_estimator_follows_the_target(frame):
    assert is_classifier(TableModel().fit(frame, Y))
    prices = 1e6 + 1e5 * (Y + 0.1 * NOISE)
    model = TableModel().fit(frame, prices)
    assert is_regressor(model)
    assert model.certificate_.converged
    assert model.score(frame, prices) > 0.9  # C=1 could not reach 1e5 without a scaled target


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b"], "classification"),
        ([0, 1, 2, 2, 1, 0], "classification"),
        (list(range(26)) * 9, "classification"),
        ([0.2, 0.7] * 9, "regression"),
        ([3, 1, 4, 15, 9], "regression"),
        ([*range(30), *[9] * 300], "regression"),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    assert task_of(np.array(y)) == task


def test_scikit_learn_can_search_it_and_pickle_can_copy_it(frame, tmp_path):
    model = TableModel(widemargin.SVC())
    assert cross_val_score(model, frame, Y, cv=3).mean() > 0.9
    best = GridSearchCV(model, {"estimator__C": [1, 10]}, cv=2).fit(frame, Y).best_estimator_
    widemargin.save(best, tmp_path / "model")
    for copy in (widemargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(best))):
        assert np.array_equal(copy.decision_function(frame), best.decision_function(frame))
    assert not hasattr(model.estimator, "classes_")


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        ({"a": []}, "no rows"),
        ([1, 2], "must be a data frame"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "name of its own"),
        ({"a": [1e308, -1e308]}, "too large"),
        ({"a": ["1.500", "750"]}, "--decimal"),
    ],
)
def test_bad_tables_are_named(X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        TableModel(LeastSquaresClassifier()).fit(X, [0, 1])
