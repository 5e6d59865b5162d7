"""Arrays that a worker keeps for a fit: in memory while there is room, and then on its disk.

Dask's own spilling suits data that is used once. A solver reads every block on every pass, and
would have each one written out again each time. Here a block is written once, and mapped to read.
"""

import tempfile
import weakref
from collections.abc import Sequence

import numpy as np

# Of a worker's memory limit. The solver's state comes on top, and Dask pauses a worker at 0.8.
ROOM = 0.3


class Store:
    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        from distributed import get_worker

        worker = get_worker()
        limit, size = worker.memory_manager.memory_limit, sum(array.nbytes for array in arrays)
        self._arrays: Sequence[np.ndarray] | None = arrays
        if not limit or worker.monitor.get_process_memory() + size <= ROOM * limit:
            return
        # The file has no name, so it goes with this object, or with the process.
        self._file = tempfile.TemporaryFile(dir=worker.local_directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._arrays, self._places = None, []
        for array in arrays:
            self._file.seek(-self._file.tell() % 64, 1)
            self._places.append((array.dtype, self._file.tell(), array.shape))
            self._file.write(array.data)
        self._file.flush()

    def arrays(self) -> Sequence[np.ndarray]:
        """Drop them after use: mapped pages count as the worker's memory."""
        if self._arrays is not None:
            return self._arrays
        return [
            np.asarray(np.memmap(self._file, dtype, "c", offset, shape))
            if shape[0]
            else np.empty(shape, dtype)
            for dtype, offset, shape in self._places
        ]
