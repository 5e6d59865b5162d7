"""What a fit asks of a card: its waits, its copies and its memory."""

import numpy as np
import pytest
import torch
from pretend_card import PretendCard, count_rounds
from reference import blobs

from widemargin import SVC, SVCCV
from widemargin.backends.torch.device import Device
from widemargin.backends.torch.operator import TorchOperator

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every row")


@pytest.mark.parametrize(("n_rows", "n_classes"), [(3000, 2), (3000, 12)])
@pytest.mark.parametrize("density", [1.0, 0.01])
def test_a_round_waits_five_times_at_most(card, n_rows, n_classes, density, monkeypatch):
    monkeypatch.setattr(TorchOperator, "most_gram_entries", 2**20)  # sets must shrink to fit
    X, y = blobs(n_rows, 30 if density == 1 else 900, n_classes, density)
    rows = torch.tensor(X) if density == 1 else torch.tensor(X).to_sparse()
    with count_rounds(card) as rounds:
        assert SVC(device="cuda").fit(rows.to("cuda"), y).certificate_.converged
    assert len(rounds) > 3
    assert max(each.waits for each in rounds) == 5


def test_the_bytes_of_a_round_do_not_grow_with_the_features(card):
    X, y = blobs(1500, 10, 3)
    moved = []
    for zeros in (0, 990):
        with count_rounds(card) as rounds:
            SVC(device="cuda", gamma=0.1).fit(np.pad(X, [(0, 0), (0, zeros)]), y)
        moved.append(max(each.bytes for each in rounds))
    assert 0 < moved[1] <= 1.05 * moved[0]


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear"), SVCCV([1], cv=2, kernel="poly")], ids=repr
)
def test_a_tensors_rows_stay_on_the_card(card, model, monkeypatch):
    X, y = blobs(600, 50)
    X, fetched = torch.tensor(X + 3 * y[:, None]).to("cuda"), []
    download = Device.download
    spy = lambda own, tensor: fetched.append(tensor.shape) or download(own, tensor)  # noqa: E731
    monkeypatch.setattr(Device, "download", spy)
    model.set_params(device="cuda").fit(X, y).predict(X)
    vectors = getattr(model, "best_estimator_", model).support_vectors_
    assert len(vectors) < 300
    assert sum(shape[0] for shape in fetched if shape[1:] == (50,)) <= len(vectors) + 32


def test_an_arrays_rows_go_up_in_their_own_type_and_never_come_back(card):
    X, y = blobs(300, 2000)
    model = SVC(device="cuda").fit(X := X.astype(np.float32), y)
    assert card.bytes_down < model.support_vectors_.nbytes / 2
    scores, before = model.decision_function(X.astype(np.float64)), card.bytes_up
    np.testing.assert_array_equal(model.decision_function(X), scores)
    assert card.bytes_up - before < 1.1 * X.nbytes


def test_tiles_keep_to_the_budget(monkeypatch):
    monkeypatch.setattr(TorchOperator, "most_gram_entries", 2**16)
    X, y = blobs(3000, 10)
    with PretendCard("cuda", most_bytes=2**20) as card:
        assert SVC(device="cuda", cache_size=2).fit(X, y).certificate_.converged
    assert card.largest > 2**18


def test_a_full_card_is_an_error_that_leaves_the_last_model():
    X, y = blobs(3000, 10)
    model = SVC().fit(X[:100], y[:100])
    with (
        PretendCard("cuda", most_bytes=2**20),
        pytest.raises(MemoryError, match="Lower cache_size"),
    ):
        model.set_params(device="cuda").fit(X, y)
    assert model.shape_fit_ == (100, 10)


def test_rounds_take_float64_where_float32_is_not_true(card, monkeypatch):
    kinds, store = set(), TorchOperator.store_grams
    spy = lambda own, *rest: kinds.add(own.dtype.name) or store(own, *rest)  # noqa: E731
    monkeypatch.setattr(TorchOperator, "store_grams", spy)
    SVC(device="cuda").fit(*blobs(800))
    assert kinds == {"float32"}
    product = torch.Tensor.__matmul__

    def in_tf32(left, right):
        is_narrow = left.dtype == torch.float32
        return product(*(each.half().float() if is_narrow else each for each in (left, right)))

    monkeypatch.setattr(torch.Tensor, "__matmul__", in_tf32)
    kinds.clear()
    SVC(device="cuda").fit(*blobs(800))
    assert kinds == {"float64"}
