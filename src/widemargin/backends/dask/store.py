"""Arrays that a worker keeps for a fit: in memory while there is room, and then on its disk.

Dask's own spilling suits data that is used once. A solver reads every block on every pass, and
would have each one written out again each time. Here a block is written once, and mapped to read.
"""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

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
        # The file is open only while it is in use, as there may be thousands. It goes with this
        # object; after a crash, Dask clears the worker's folder.
        handle, name = tempfile.mkstemp(prefix="widemargin-", dir=worker.local_directory)
        self._path, self._arrays, self._places = Path(name), None, []
        weakref.finalize(self, self._path.unlink, missing_ok=True)
        with open(handle, "wb") as file:
            for array in arrays:
                file.seek(-file.tell() % 64, 1)
                self._places.append((array.dtype, file.tell(), array.shape))
                file.write(array.data)

    def arrays(self) -> Sequence[np.ndarray]:
        """Drop them after use: mapped pages count as the worker's memory."""
        if self._arrays is not None:
            return self._arrays
        return [
            np.asarray(np.memmap(self._path, dtype, "c", offset, shape))
            if shape[0]
            else np.empty(shape, dtype)
            for dtype, offset, shape in self._places
        ]
