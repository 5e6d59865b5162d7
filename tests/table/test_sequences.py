"""Columns of DNA and protein strings."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import widemargin as wm
from widemargin.cli.commands import main
from widemargin.kernels import Normalized, Spectrum


def planted(count, motif="TGACGTCA", letters="ACGT", length=100, seed=0):
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    texts = ["".join(random.choice(list(letters), length)) for _ in range(count)]
    places = random.integers(length - len(motif), size=count)
    with_motif = (
        t[:at] + motif + t[at + len(motif) :] for t, at in zip(texts, places, strict=True)
    )
    return np.where(y, list(with_motif), texts).tolist(), y


def test_a_planted_motif_is_learnt_with_no_flag_but_the_target(tmp_path):
    rows = (
        f"read{n},{text},{n * 7 % 31},{label}\n"
        for n, (text, label) in enumerate(zip(*planted(600), strict=True))
    )
    (tmp_path / "reads.csv").write_text("id,dna,depth,bound\n" + "".join(rows))
    line = f"train {tmp_path / 'reads.csv'} --target bound -o {tmp_path / 'model.wm'}"
    assert "substrings of length 6" in CliRunner().invoke(main, line.split()).stdout
    texts, y = planted(400, seed=1)
    model, table = wm.load(tmp_path / "model.wm"), {"dna": texts, "depth": np.arange(400) % 31}
    assert model.score(table, y) >= 0.95
    record = {"dna": texts[1], "depth": 1}
    assert_allclose(model.decision_function(record), model.decision_function(table)[1])


@pytest.mark.parametrize(
    ("letters", "length", "kind"),
    [
        ("acgun", 30, "sequence"),
        ("ACDEFGHIKLMNPQRSTVWY", 60, "sequence"),
        ("acdefghiklmnpqrstvwy", 60, "sequence"),
        ("ACGTB.", 60, "sequence"),
        ("ACGT", 12, "ignore"),
        ("0123456789ABCDEF", 32, "ignore"),
        ("abcdefghijklmnopqrstuvwxyz", 25, "ignore"),
    ],
)
def test_only_long_strings_of_those_alphabets_are_recognised(letters, length, kind):
    texts, y = planted(40, letters[:4], letters, length)
    assert wm.TableModel().fit({"s": texts, "x": y + 0.5}, y).columns_[0].kind == kind


def test_padding_does_not_lengthen_the_substrings_and_a_few_phrases_are_categories():
    texts, y = planted(40)
    table = {mark: [text + mark * 200 for text in texts] for mark in "N-"}
    table["state"] = ["ACCEPTED AFTER FINAL CHECK", "DECLINED AFTER FINAL CHECK"] * 20
    *padded, state = wm.TableModel().fit(table, y).columns_
    assert [len(column.levels[0]) for column in padded] == [6, 6]
    assert state.kind == "category"


def test_its_features_give_the_normalised_spectrum_kernel_however_it_is_typed():
    texts, y = planted(40, "ACG", length=12)
    model = wm.TableModel(kinds={"s": "sequence"}).fit({"s": texts}, y)
    rows, k = model.transform({"s": texts}), len(model.columns_[0].levels[0])
    assert_allclose(rows @ rows.T, 16 * Normalized(Spectrum(k))(texts))
    typed = [f"{text[:5].lower()} -{text[5:].replace('T', 'U')}\n" for text in texts]
    for table in ({"s": typed}, [{"s": text} for text in typed]):
        assert_allclose(model.transform(table), rows)
    assert not model.transform({"s": ["", "missing", None]}).any()
    with pytest.raises(ValueError, match="sequence column 's'"):
        wm.io.to_onnx(model)
