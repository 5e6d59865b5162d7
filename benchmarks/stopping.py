"""How long after `max_time` or Ctrl-C a fit returns: stopping.py

Each fit would take from seconds to minutes. It runs three times, so that all its code is compiled,
and the last run counts.
"""

import signal
import threading
import time
import warnings
from contextlib import suppress

import numpy as np

from widemargin import SVC, Lasso, LinearSVC, NuSVC, OneClassSVM, Ridge

FITS = [  # the model, its rows and columns, and its classes or 0
    (OneClassSVM(max_time=0.2), (80_000, 50), 0),
    (NuSVC(max_time=0.2), (80_000, 50), 2),
    (SVC(max_time=0.2), (2_500, 10), 500),
    (LinearSVC(max_time=0.2), (50_000, 50), 300),
    (LinearSVC(max_time=0.2, multi_class="ovo"), (2_500, 10), 500),
    (Ridge(max_time=0.5), (12_000, 3_000), 0),
    (Lasso(0.01, precompute=True, max_time=0.5), (12_000, 3_000), 0),
    (Ridge(solver="svd"), (3_000, 1_500), 0),
]
CTRL_C_AFTER = 0.2


def lateness(model: object, X: np.ndarray, y: np.ndarray) -> float:
    started = time.perf_counter()
    with suppress(KeyboardInterrupt):
        if model.max_time is None:
            timer = threading.Timer(CTRL_C_AFTER, signal.raise_signal, [signal.SIGINT])
            timer.start()
            model.fit(X, y)
            timer.join()
        else:
            model.fit(X, y)
    return time.perf_counter() - started - (model.max_time or CTRL_C_AFTER)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for model, shape, n_classes in FITS:
        X = np.random.default_rng(0).normal(size=shape)
        y = np.arange(len(X)) % n_classes if n_classes else X[:, 0]
        *_, last = (lateness(model, X, y) for _ in range(3))
        print(f"{last:5.2f} s late: {model!r} on {shape[0]:,} x {shape[1]:,}")
