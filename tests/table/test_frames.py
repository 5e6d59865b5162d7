"""Data frames whose columns are neither plain numbers nor plain text."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from widemargin import TableModel

CODES = np.arange(30) % 3
VECTORS = np.random.default_rng(0).normal(size=(30, 3))


def column_of(values):
    return TableModel().fit(pd.DataFrame({"v": values}), CODES).columns_[0]


def test_intervals_and_periods_are_spelt_as_pandas_writes_them():
    assert column_of(pd.cut(CODES, [-1, 0, 1, 2])).levels == ("(-1, 0]", "(0, 1]", "(1, 2]")
    months = pd.period_range("2020-01", periods=3, freq="M")[CODES]
    assert column_of(months).levels == ("2020-01", "2020-02", "2020-03")


def test_nanoseconds_are_a_number():
    column = column_of((CODES * 10**9).astype("m8[ns]"))
    assert (column.kind, column.mean) == ("number", 1e9)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_lists_may_begin_with_a_gap(gap):
    model = TableModel().fit(pd.DataFrame({"v": [gap, *VECTORS[1:]]}), CODES)
    assert model.feature_names_in_.tolist() == ["v[0]", "v[1]", "v[2]"]


def test_longer_lists_than_in_training_are_refused():
    model = TableModel().fit({"v": list(VECTORS[:, :2])}, CODES)
    with pytest.raises(ValueError, match="'v' holds longer lists"):
        model.predict({"v": list(VECTORS)})


def test_a_record_batch_keeps_its_names():
    batch = pa.record_batch({"a": VECTORS[:, 0], "b": VECTORS[:, 1]})
    assert TableModel().fit(batch, CODES).feature_names_in_.tolist() == ["a", "b"]


def test_a_lazy_frame_is_refused_by_name():
    with pytest.raises(TypeError, match="collect it"):
        TableModel().fit(pl.LazyFrame({"a": VECTORS[:, 0]}), CODES)


def test_names_that_are_spelt_alike_are_refused():
    with pytest.raises(ValueError, match="one name of its own"):
        TableModel().fit(pd.DataFrame({1: VECTORS[:, 0], "1": VECTORS[:, 1]}), CODES)
