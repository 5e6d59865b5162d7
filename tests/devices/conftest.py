"""Each test runs on PyTorch's CPU device, on pretended cards, and on every real one."""

from contextlib import nullcontext
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]


def device_names():
    import torch

    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    real = cards + ["mps"] * torch.backends.mps.is_available()
    return ["torch:cpu", "pretended cuda:1", "pretended mps", *real]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", device_names(), indirect=True)


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Several tests run side by side."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def device(request):
    from pretend_card import PretendCard

    name = request.param.removeprefix("pretended ")
    with nullcontext() if name == request.param else PretendCard(name):
        yield name


@pytest.fixture
def card():
    from pretend_card import PretendCard

    with PretendCard("cuda") as card:
        yield card
