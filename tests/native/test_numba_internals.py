"""Each of Numba's private parts that we use still has its effect."""

import pickle
import re
import signal
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine

import widemargin
from widemargin.native import jit
from widemargin.native.levels import LEVELS
from widemargin.native.numba_internals import EntryPoint, compile_for, processor, seconds_compiling
from widemargin.native.rows import row_squares


class Keeper:
    def __init__(self):
        self.level, self.kept, self.compiled = processor().levels[0], {}, 0
        self.fetch, self.keep = self.kept.get, self.kept.__setitem__

    def announce(self, signature):
        self.compiled += 1


def double(x):
    for i in range(np.uint64(len(x))):  # unsigned, or Numba 0.61 would not vectorise a helper
        x[i] *= 2


FLOATS = (numba.float32[::1],)


def code_of(function, kind="asm"):
    function.compile(FLOATS)
    return getattr(function, f"inspect_{kind}")(FLOATS)


@pytest.mark.skipif("avx2" not in processor().features, reason="x86-64-v3 is needed")
def test_code_is_for_its_level_and_the_users_own_is_still_for_the_host():
    results = [compile_for(level, double, {}, FLOATS) for level in LEVELS["x86_64"]]
    _, v3, v2 = (result.library.get_asm_str() for result in results)
    assert ("%ymm" in v3, "%zmm" in v3) == (True, False)
    assert ("%xmm" in v2, "%ymm" in v2, "vaddps" in v2) == (True, False, False)
    assert re.search("%[yz]mm", code_of(numba.njit(double)))


def test_code_comes_back_from_bytes_and_its_time_is_counted():
    keeper, x, before = Keeper(), np.ones(9), seconds_compiling()
    for _ in range(2):
        EntryPoint(double, {}, keeper)(x)
    assert (keeper.compiled, len(keeper.kept), x.tolist()) == (1, 1, [4] * 9)
    assert seconds_compiling() > before


def test_a_helper_is_compiled_once_for_all_constants():
    pick = jit.helper(lambda x, i: x[i])
    assert EntryPoint(lambda x: pick(x, 1) + pick(x, 2), {}, Keeper())(np.arange(3.0)) == 3
    assert len(pick.signatures) == 1


def test_a_helper_is_optimised_only_in_its_caller():
    helper = jit.helper(double)
    assert "x float>" not in code_of(helper, "llvm")
    caller = compile_for(processor().levels[0], lambda x: helper(x), {}, FLOATS)
    assert "x float>" in caller.library.get_llvm_str()


def test_a_lean_function_counts_no_references():
    assert "NRT_incref" in code_of(jit.helper(lambda x: x), "llvm")
    assert "NRT_incref" not in code_of(jit.lean(lambda x: x), "llvm")


def test_a_function_that_was_loaded_can_be_called_from_new_code():
    keeper, x = Keeper(), np.ones(2)
    EntryPoint(double, {}, keeper)(x)
    (loaded := EntryPoint(double, {}, keeper))(x)
    EntryPoint(lambda x: loaded(x), {}, Keeper())(x)
    assert x.tolist() == [8, 8]


def test_an_interrupt_while_loading_waits_for_its_end(monkeypatch):
    function, finalize = EntryPoint(double, {}, keeper := Keeper()), ExecutionEngine.finalize_object
    EntryPoint(double, {}, keeper)(x := np.ones(1))
    finished = []

    def interrupted(engine):
        signal.raise_signal(signal.SIGINT)
        finished.append(finalize(engine))

    monkeypatch.setattr(ExecutionEngine, "finalize_object", interrupted)
    with pytest.raises(KeyboardInterrupt):
        function(x)
    function(x)
    assert (len(finished), x[0]) == (1, 4)


def test_loading_does_not_start_the_compiler(tiny):
    check = "import sys; from widemargin.tiny.caller import scaled; scaled(1); print({})"
    program = check.format("'numba.np.linalg' in sys.modules")
    assert [tiny.run(program=program)[0] for _ in range(2)] == ["True", "False"]


def test_a_compiled_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(row_squares)) is row_squares


def test_no_other_file_uses_private_parts():
    private = re.compile(r"numba\.(core|np|cpython|misc|config)\b|make_array|cgutils")
    sources = Path(widemargin.__file__).parent.rglob("*.py")
    users = [source.name for source in sources if private.search(source.read_text("utf-8"))]
    assert users == ["numba_internals.py"]
