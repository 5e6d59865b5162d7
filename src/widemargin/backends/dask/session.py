"""One fit's use of a cluster: objects that stay on their workers, and calls to them.

Dask schedules, moves and recomputes. What it cannot know is that a *shard* changes from call to
call. So a shard never leaves its process and counts its calls, and one that is gone or out of step
is reported as `Lost`. The solver then places new shards, and gives them its own small state.
"""

import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self

from widemargin.native.threads import Result

PATIENCE = 10  # seconds to wait for a scheduler, for a first worker, or for a paused one
POLL = 0.5  # seconds between looks at whether the workers that owe an answer are still there
MOST_LOSSES = 20
MOST_WAITS = 60

_SET_ASIDE: dict[tuple[str, str], Any] = {}


class Lost(Exception):
    """A worker has gone, and its shard with it."""


class Held:
    """A value that stays in its process. If Dask spills or copies it, only a ticket is written."""

    def __init__(self, session: str, value: Any) -> None:
        self.session, self.value = session, value
        self.calls = 0
        self._ticket = uuid.uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        _SET_ASIDE[self.session, self._ticket] = self
        return _redeem, (self.session, self._ticket)


def _redeem(session: str, ticket: str) -> Held | None:
    return _SET_ASIDE.get((session, ticket))


def _forget(session: str) -> None:
    for key in [key for key in list(_SET_ASIDE) if key[0] == session]:
        _SET_ASIDE.pop(key, None)


def hold(session: str, make: Callable[..., Any], *inputs: Any) -> Held | None:
    """Inside a task: `make(*inputs)`, tied to this process. None stands for what is gone."""
    if any(part is None for part in inputs):
        return None
    return Held(session, make(*(part.value if isinstance(part, Held) else part for part in inputs)))


def _visit(number: int, function: Callable[[Any], Any], held: Held | None) -> Any:
    if held is None or held.calls != number:
        return Lost()
    held.calls += 1
    return function(held.value)


def _with_arguments(function: Callable[..., Any], arguments: Sequence[Any], shard: Any) -> Any:
    return function(shard, *arguments)


def active_client() -> Any:
    """The user's `distributed.Client`."""
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        raise ValueError(
            "Training on a Dask collection needs an active distributed.Client, and there is none. "
            "Start one, as in `client = distributed.Client()`, or pass X.compute()."
        ) from None


class _Pauses:
    """Dask pauses a worker that is short of memory, and its tasks then wait for it for ever."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    async def check(self, client: Any) -> None:
        workers = (await client.scheduler.identity())["workers"]
        paused = [address for address, facts in workers.items() if facts["status"] == "paused"]
        self._since = {address: self._since.get(address, time.monotonic()) for address in paused}
        stuck = [
            address for address in paused if time.monotonic() - self._since[address] > PATIENCE / 2
        ]
        if not stuck:
            return
        # Work can go on without it, unless it owes some or nobody else has any.
        tasks = await client.scheduler.processing()
        owing = [address for address in stuck if tasks.get(address)]
        if owing or not any(tasks.values()):
            address = (owing or stuck)[0]
            raise MemoryError(
                f"The Dask worker {address} stays paused, as it is near its memory limit of "
                f"{(workers[address]['memory_limit'] or 0) / 1e9:.3g} GB. Give the workers more "
                "memory, add workers, or free what else they hold."
            )


class Session:
    """A context manager. Leaving it, by Ctrl-C too, cancels its tasks and frees its shards."""

    def __init__(self) -> None:
        self.client = active_client()
        self.name = uuid.uuid4().hex
        self._shards: dict[str, Any] = {}
        self._inputs: list[Any] = []
        self._calls = self._losses = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.client.status == "running":
            with suppress(OSError):
                self.release()

    def release(self) -> None:
        """Cancelling a future cancels all that depends on it."""
        futures, self._shards, self._inputs = [*self._inputs, *self._shards.values()], {}, []
        if futures:
            self.client.cancel(futures)
            self.client.run(_forget, self.name, on_error="ignore")

    def workers(self) -> list[str]:
        if self.client.status == "running" and not self.client.nthreads():
            self._wait_for_a_worker()
        self._check_connected()
        if workers := sorted(self.client.nthreads()):
            return workers
        raise ValueError(
            f"The Dask scheduler at {self.client.scheduler.address} has no workers. Start some, "
            "and wait for them with client.wait_for_workers(n)."
        )

    def _wait_for_a_worker(self) -> None:
        """An adaptive cluster starts one only when there is work, and may then take long."""
        self.own([self.client.submit(_nothing, None, pure=False)])
        for _ in range(MOST_WAITS):
            with suppress(TimeoutError):
                return self.client.wait_for_workers(1, PATIENCE)
            if not getattr(self.client.cluster, "plan", None):  # none has been asked for
                return

    def _check_connected(self) -> None:
        if self.client.status != "running":
            raise ConnectionError("The Dask scheduler cannot be reached: the client has lost it.")

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        """The futures of delayed tasks, once all have ended. The first to fail raises."""
        with quietly():
            futures = self.client.compute(list(tasks))
        self.own(futures)
        for _ in self.as_completed(futures):
            pass
        return futures

    def own(self, futures: list[Any]) -> None:
        """Cancel these too on leaving."""
        self._inputs += futures

    def as_completed(self, futures: list[Any]) -> Iterator[Any]:
        from distributed import wait

        pauses, waiting = _Pauses(), set(futures)
        while waiting:
            try:
                wait(waiting, POLL, "FIRST_COMPLETED")
            except TimeoutError:
                self._check_connected()
                self.client.sync(pauses.check, self.client)
            except CancelledError:  # its own future says why
                pass
            for future in [future for future in waiting if future.done()]:
                if future.status != "finished":
                    self._check_connected()
                    future.result()
                waiting.remove(future)
                yield future

    def place(self, recipes: dict[str, tuple[Any, ...]]) -> None:
        """On each worker, make a shard by calling a function on some futures."""
        self._calls = 0
        for worker, (make, *inputs) in recipes.items():
            self._shards[worker] = self._submit(worker, partial(hold, self.name, make), *inputs)
        self.call(_nothing)
        for future in self._inputs:  # a cycle left by a timed-out wait may still refer to them
            future.release()
        self._inputs = []

    def call(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(shard, *arguments)` for each shard, in one round trip."""
        return self.call_each(function, [arguments] * len(self._shards))

    def call_each(
        self, function: Callable[..., Result], arguments: Sequence[Sequence[Any]]
    ) -> list[Result]:
        """The same, with each shard's own arguments."""
        number, self._calls = self._calls, self._calls + 1
        futures = [
            self._submit(
                worker, partial(_visit, number, partial(_with_arguments, function, own)), s
            )
            for (worker, s), own in zip(self._shards.items(), arguments, strict=True)
        ]
        results = self.gather(futures)
        if any(isinstance(result, Lost) for result in results):
            raise Lost
        return results

    def _submit(self, worker: str, function: Callable[..., Any], *inputs: Any) -> Any:
        self._check_connected()
        key = f"widemargin-{uuid.uuid4().hex}"
        with quietly():
            return self.client.submit(function, *inputs, key=key, workers=[worker])

    def gather(self, futures: list[Any]) -> list[Any]:
        """A task that is tied to a dead or paused worker would wait for ever, so watch them."""
        import asyncio

        from distributed import KilledWorker

        async def watch() -> list[Any]:
            results = asyncio.ensure_future(self.client.gather(futures, asynchronous=True))
            results.add_done_callback(lambda done: done.cancelled() or done.exception())
            pauses = _Pauses()
            while not (await asyncio.wait([results], timeout=POLL))[0]:
                if not self._shards.keys() <= (await self.client.nthreads()).keys():
                    raise Lost
                await pauses.check(self.client)
            return results.result()

        try:
            return self.client.sync(watch)
        except KilledWorker:
            raise Lost from None
        except Exception:
            self._check_connected()
            raise

    def surviving(self, attempt: Callable[[], Result], recover: Callable[[], None]) -> Result:
        """`attempt()`, and after each loss, `recover()` and the attempt again."""
        is_whole = True
        while True:
            try:
                if not is_whole:
                    self.release()
                    recover()
                return attempt()
            except Lost:
                is_whole, self._losses = False, self._losses + 1
                if self._losses > MOST_LOSSES:
                    raise RuntimeError(
                        f"The fit has lost workers {MOST_LOSSES} times. They may be short of "
                        "memory: see their logs, and add workers or use smaller blocks."
                    ) from None


def _nothing(shard: Any) -> None:
    pass


@contextmanager
def quietly() -> Iterator[None]:
    """Dask's advice against large arguments is of no use to the user: they are working sets."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def unchanged(value: Result) -> Result:
    return value
