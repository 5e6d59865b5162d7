"""A record, or a list of them, is read as the same rows of a table are."""

import pickle
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pytest
from tables import SPELLINGS, customers

import widemargin as wm
from widemargin.arrays import as_array
from widemargin.table.cells import Cells

FRAME, LABELS, AMOUNTS = customers()
FRAME["remark"] = np.where(LABELS == "yes", "Very good, very quick", "not good at all")
RECORD = {"age": 31, "job": "AA", "joined": 1.700004e9, "town": "town 1", "remark": "very good"}
PLAIN = {
    "age": [None, np.nan, "", "N/A", "42", "-4.5", np.float32(1.5), np.int64(7)],
    "job": [*SPELLINGS, 12, 12.0, True, np.str_("AA")],
    "remark": ["GOOD good quick", "unknown words", "", None, 5, "ｇｏｏｄ"],
}
AWKWARD = ["1,5", "$40", " 40 ", "4e1", "forty", Decimal("40.5"), np.inf, True, 2**60]


@pytest.fixture(scope="module", params=[5, 700], ids=["dense", "sparse"])
def model(request):
    frame = FRAME.assign(town=[f"town {n % request.param}" for n in range(len(FRAME))])
    kinds = {"remark": "text", "town": "category"}
    return wm.TableModel(wm.SVC(probability=True), kinds=kinds).fit(frame, LABELS)


def as_table(records):
    return {name: [record[name] for record in records] for name in records[0]}


def assert_same_features(model, records):
    found, wanted = model.transform(records), model.transform(as_table(records))
    assert type(found) is type(wanted)
    np.testing.assert_allclose(as_array(found), as_array(wanted), rtol=1e-15)


def test_plain_records_skip_the_reading_of_columns(model):
    records = [RECORD | {name: cell} for name, cells in PLAIN.items() for cell in cells]
    for record in records:
        assert_same_features(model, [record])
    assert_same_features(model, records + [RECORD] * 50)
    with patch.object(Cells, "of_table", side_effect=AssertionError):
        for record in records:
            assert model.predict(record).shape == (1,)


@pytest.mark.filterwarnings("ignore:Numeric column")
@pytest.mark.parametrize("cell", AWKWARD, ids=repr)
def test_other_records_are_read_as_a_table(model, cell):
    assert_same_features(model, [RECORD | {"age": cell}])


def test_every_method_takes_records(model):
    records, rows = FRAME[:9].to_dict("records"), FRAME[:9]
    for method in (model.predict, model.decision_function, model.predict_proba):
        np.testing.assert_array_equal(method(tuple(records)), method(rows))
    assert model.predict(records[3]).tolist() == model.predict(rows)[3:4].tolist()
    assert model.drift(RECORD | {"job": "astronaut"})[0]["examples"] == ["astronaut"]
    np.testing.assert_allclose(
        wm.explain(model, records[0]).values, wm.explain(model, rows[:1]).values
    )
    loosely = {name.upper(): cell for name, cell in RECORD.items()} | {"extra": [1, 2]}
    assert model.decision_function(loosely) == model.decision_function(RECORD)


def test_records_warn_as_a_table_does(model):
    with pytest.warns(UserWarning, match="holds 'forty': read as missing"):
        model.predict(RECORD | {"age": "forty"})
    with pytest.warns(UserWarning, match="often holds 'astronaut'"):
        model.predict([RECORD | {"job": "astronaut"}] * 10)


def test_bad_records_are_named(model):
    lacking = {name: cell for name, cell in RECORD.items() if name != "age"}
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(lacking)
    with pytest.raises(ValueError, match="Record 1 has no 'age'"):
        model.predict([RECORD | {"id": 1}, lacking])
    with pytest.raises(TypeError, match="Record 1 is a list"):
        model.predict([RECORD, [1, 2]])
    with pytest.raises(ValueError, match="a list for 'age' beside single values"):
        model.predict(RECORD | {"age": [1, 2]})
    with pytest.raises(ValueError, match="not fitted"):
        wm.TableModel().predict(RECORD)


def test_the_decimal_mark_and_percentages_hold_for_records():
    table = {"share": ["10%", "20%", "70%"], "mass": ["1.200,5", "2.300,5", "4.000,5"]}
    model = wm.TableModel(wm.Ridge()).fit(table, [1.5, 2, 3])
    typed = model.predict({"share": 20, "mass": 2300})
    assert model.predict({"share": "20%", "mass": "2.300"}) == typed
    with pytest.warns(UserWarning, match="learnt 80% as 80"):
        model.predict({"share": 0.2, "mass": 2300})


def test_a_fit_takes_a_list_of_records_with_vectors():
    records = [{"vector": [n, n % 3], "kind": "ab"[n % 2]} for n in range(9)]
    model = wm.TableModel(wm.Ridge()).fit(records, np.arange(9.0))
    assert model.feature_names_in_.tolist() == ["vector[0]", "vector[1]", "kind"]
    assert model.predict(records[4]) == pytest.approx(model.predict(as_table(records))[4])


def test_a_record_may_be_one_vector_or_lack_it():
    model = wm.TableModel(wm.Ridge()).fit({"v": [[n, n % 3] for n in range(9)]}, np.arange(9.0))
    together = model.predict({"v": [[4, 2], None]})
    assert [*model.predict({"v": [4, 2]}), *model.predict({"v": None})] == pytest.approx(together)
    with pytest.raises(ValueError, match="no rows"):
        model.predict([])


def test_a_record_leaves_nothing_behind(tmp_path):
    model = wm.TableModel().fit(FRAME, AMOUNTS)
    before = pickle.dumps(model)
    model.predict(RECORD)
    assert pickle.dumps(model) == before
    wm.save(model, tmp_path / "model.wm")
    model.fit(FRAME.assign(age=FRAME["age"] + 50), AMOUNTS)
    assert_same_features(model, [RECORD])


def test_columns_that_a_selector_drops_may_be_absent():
    labels = np.where(FRAME["joined"] > 1.700005e9, "late", "early")
    model = wm.TableModel(wm.SVMRFE(1)).fit(FRAME, labels)
    assert model.predict([{"joined": 1.700009e9}, {"joined": 1.7e9}]).tolist() == ["late", "early"]
