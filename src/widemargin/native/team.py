"""Sharing a task loop among threads without the GIL, in about a microsecond.

A *task loop* is a function `loop(tickets, *arguments)` that does the task of each number in
`draw_tickets(tickets)`. Tasks write to separate places, so the result does not depend on which
thread drew which. A task should last well under a second.

The thread that calls a loop is its *leader*. It posts the call on a *board*, where *helpers* that
wait in `serve` find it. Waking a thread that sleeps takes longer than most passes over the rows.
A board has a *side* of the same form, for a loop that runs while its leader goes on to others.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from widemargin.native.jit import compiled, helper, inlined, lean
from widemargin.native.numba_internals import call_packer, element_address, is_disabled, reraise

# Of tickets. SEATS is the most helpers, and BOARD an address. Longer tickets are a *parcel*: the
# loop only packs its call into them, for `start` and `finish`.
NEXT, COUNT, SEATS, BOARD, PACKED_FUNCTION, IS_POSTED, PACKED_FRAME = range(7)
PARCEL_WORDS = 512
# A board's words, by their offsets in bytes. Those that waiting helpers read have a cache line.
POSTED, TERM, YIELD = 0, 8, 16
LED, POSTS, FUNCTION, FRAME, FREE_SEATS, AT_WORK, GONE = range(128, 184, 8)
SIDE = 256
PAUSES = 24  # between two offers of the core to other threads: about a microsecond
PATIENCE = 20_000  # such offers without a post, after which a helper leaves

_WORD = ir.IntType(64)


def _word_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _WORD.as_pointer())


@intrinsic
def _draw(context: Any, tickets: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_address(context, builder, tickets, arguments[0], _WORD(NEXT))
        return builder.atomic_rmw("add", address, _WORD(1), "monotonic")

    return types.int64(tickets), generate


@intrinsic
def _read(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_word_at(builder, arguments[0]), "seq_cst", 8)

    return types.int64(types.int64), generate


def _atomic(operation: str) -> Any:
    """`change(address, operand)`, which returns the word as it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, operand = arguments
        return builder.atomic_rmw(operation, _word_at(builder, address), operand, "seq_cst")

    @intrinsic
    def change(context: Any, address: Any, operand: Any) -> Any:
        return types.int64(types.int64, types.int64), generate

    return change


_add, _swap = _atomic("add"), _atomic("xchg")


@intrinsic
def _call(context: Any, function: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_WORD]).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])

    return types.void(types.int64, types.int64), generate


@intrinsic
def _pause(context: Any) -> Any:
    """It leaves an x86 core to its other hardware thread."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if builder.module.triple.startswith("x86"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", (), kind), [])

    return types.void(), generate


@lean  # a generator that counted references would leak them
def draw_tickets(tickets: np.ndarray) -> Iterator[int]:
    """The numbers of tasks that no other thread has drawn, until none is left."""
    ticket = _draw(tickets)
    while ticket < tickets[COUNT]:
        yield ticket
        ticket = _draw(tickets)


@inlined
def share_of(tickets: np.ndarray, ticket: int, count: int) -> tuple[np.uint64, np.uint64]:
    """The start and stop of a task's part, where the tasks split `count` items evenly."""
    tasks = max(tickets[COUNT], ticket + 1)  # work that is abandoned has a count of 0
    return np.uint64(count * ticket // tasks), np.uint64(count * (ticket + 1) // tasks)


@helper
def renewed(tickets: np.ndarray, count: int) -> np.ndarray:
    """For compiled code that leads one loop after another."""
    tickets[NEXT], tickets[COUNT] = 0, count
    return tickets


def task_loop(function: Callable[..., Any], sums_freely: bool = False) -> Any:
    """Like `compiled`; but a call is shared with the helpers for whom its tickets have seats."""
    if is_disabled():
        return function
    pack = call_packer(helper(function, sums_freely))

    def lead(tickets: np.ndarray, *arguments: Any) -> None:
        _lead(tickets, *pack(tickets, arguments))

    for name in "__module__", "__name__", "__qualname__", "__doc__":
        setattr(lead, name, getattr(function, name))
    return compiled(lead)


def reducing_task_loop(function: Callable[..., Any]) -> Any:
    """Like `task_loop`, but sums may be regrouped, so that they vectorise."""
    return task_loop(function, sums_freely=True)


@lean
def _lead(tickets: Any, function: int, frame: int, size: int) -> None:
    if len(tickets) < PARCEL_WORDS:
        is_posted = tickets[COUNT] > 1 and _post(tickets, function, frame)
        _join(tickets, function, frame, is_posted)
        return
    if size > 8 * (PARCEL_WORDS - PACKED_FRAME):
        raise ValueError("The task loop has too many arguments for a parcel.")
    tickets[PACKED_FUNCTION] = function
    for word in range(size // 8):
        tickets[PACKED_FRAME + word] = _read(frame + 8 * word)


@compiled
def start(parcel: np.ndarray) -> None:
    """Until `finish` has returned, the parcel and the loop's arguments must be kept alive."""
    parcel[IS_POSTED] = _post(parcel, parcel[PACKED_FUNCTION], _packed_frame(parcel))


@compiled
def finish(parcel: np.ndarray) -> None:
    """Do the tasks that no helper has drawn, and wait for the others."""
    _join(parcel, parcel[PACKED_FUNCTION], _packed_frame(parcel), parcel[IS_POSTED] != 0)


@lean
def _packed_frame(parcel: Any) -> np.int64:
    return np.int64(parcel.ctypes.data) + 8 * PACKED_FRAME


@lean
def _post(tickets: Any, function: int, frame: int) -> bool:
    """A board has one leader at a time. Any other works alone."""
    board = tickets[BOARD]
    if not tickets[SEATS] or _swap(board + LED, 1):
        return False
    _swap(board + FUNCTION, function)
    _swap(board + FRAME, frame)
    _swap(board + FREE_SEATS, tickets[SEATS])
    _swap(board + POSTED, _add(board + POSTS, 1) + 1)
    return True


@lean
def _join(tickets: Any, function: int, frame: int, is_posted: bool) -> None:
    """A helper says that it is at work before it looks for the post again, and the leader takes the
    post down before it looks for those at work. So none can enter a frame that is gone."""
    _call(function, frame)
    if is_posted:
        board = tickets[BOARD]
        _swap(board + POSTED, 0)
        while _read(board + AT_WORK):
            _wait_a_moment(board)
        _swap(board + LED, 0)
    reraise(frame)


@compiled
def serve(board: int, term: int) -> None:
    """Help with each post, until the term ends or none has come for some milliseconds."""
    last = last_aside = waited = 0
    while waited < PATIENCE and _read(board + TERM) == term:
        post, post_aside = _read(board + POSTED), _read(board + SIDE + POSTED)
        if post_aside != 0 and post_aside != last_aside:  # first, as its tasks are the longer
            last_aside, waited = post_aside, 0
            _help(board + SIDE, post_aside)
        elif post != 0 and post != last:
            last, waited = post, 0
            _help(board, post)
        else:
            _wait_a_moment(board)
            waited += 1
    _add(board + GONE, 1)


@lean
def _help(board: int, post: int) -> None:
    _add(board + AT_WORK, 1)
    if _read(board + POSTED) == post and _add(board + FREE_SEATS, -1) > 0:
        _call(_read(board + FUNCTION), _read(board + FRAME))
    _add(board + AT_WORK, -1)


@lean
def _wait_a_moment(board: int) -> None:
    """Where threads outnumber cores, the one that is waited for may need this core."""
    for _ in range(PAUSES):
        _pause()
    _call(_read(board + YIELD), 0)


@cache
def _address_of_yield() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Board:
    """It must outlive its helpers and its leaders, who know only its `address`."""

    def __init__(self) -> None:
        self._words, self._called = np.zeros(2 * SIDE // 8, np.int64), 0
        self._words[YIELD // 8 :: SIDE // 8] = _address_of_yield()
        self.address = self._words.ctypes.data

    @property
    def n_helpers(self) -> int:
        return self._called - self._words.item(GONE // 8)

    def vacancy(self) -> Callable[[], None]:
        """What a thread is to run, in order to be one more helper."""
        term, self._called = self._words.item(TERM // 8), self._called + 1
        return lambda: serve(self.address, term)

    def dismiss(self) -> None:
        self._words[TERM // 8] += 1
