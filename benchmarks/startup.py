"""How long a new install makes its user wait, and what its portable code costs.

    python benchmarks/startup.py DATA_FOLDER [--workloads]

Run it with the Python of an environment where the package is installed, and not editable. Whole
processes are timed in turn, each with an empty home folder. `--workloads` instead fits the twelve
workloads in turn on the shipped code, and on code compiled for this very processor.
"""

import argparse
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path

DIGITS = (
    "from sklearn.datasets import load_digits; from {} import SVC;"
    "X, y = load_digits(return_X_y=True); SVC().fit(X, y).predict(X)"
)


def seconds_of(command, folder):
    with tempfile.TemporaryDirectory() as home:
        environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        environment |= {"HOME": home, "LOCALAPPDATA": home}
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode or "compiling" in done.stderr or os.listdir(home):
            raise SystemExit(f"{command} failed, compiled, or wrote to its home:\n{done.stderr}")
    return seconds


def processes(data, rounds):
    scripts, heart = Path(sysconfig.get_path("scripts")), data.resolve() / "heart_scale"
    their_fit = sys.executable, "-c", DIGITS.format("sklearn.svm")
    their_import = sys.executable, "-c", "import sklearn.svm"
    races = {
        "first fit": ((sys.executable, "-c", DIGITS.format("widemargin")), their_fit),
        "wm-svm-train": ((scripts / "wm-svm-train", heart, "model"), their_import),
        "wm-svm-predict": ((scripts / "wm-svm-predict", heart, "model", "out"), their_import),
        "wm-svm-scale": ((scripts / "wm-svm-scale", heart), their_import),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, pair in races.items():
            times = [[seconds_of(command, folder) for command in pair] for _ in range(rounds)]
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            print(f"{name:16}{ours:6.2f} s against {theirs:.2f} s: {ours / theirs:.2f}", flush=True)


@lru_cache(1)
def loaded(name, data):
    from workloads import FASHION, WORKLOADS, Folders

    return WORKLOADS[name], WORKLOADS[name].load(Folders(data, FASHION))


def fit_seconds(name, data):
    import widemargin

    warnings.simplefilter("ignore")
    workload, rows = loaded(name, data)
    model = getattr(widemargin, workload.estimator)(C=workload.C, gamma=workload.gamma)
    start = time.perf_counter()
    model.set_params(cache_size=2000).fit(*rows)
    return time.perf_counter() - start


def compile_for_this_processor():
    from llvmlite.binding import get_host_cpu_name

    os.environ["NUMBA_CPU_NAME"] = get_host_cpu_name()


def workloads(data, rounds):
    from workloads import WORKLOADS

    spawn, ratios = get_context("spawn"), []
    with (
        ProcessPoolExecutor(1, spawn) as shipped,
        ProcessPoolExecutor(1, spawn, compile_for_this_processor) as host,
    ):
        for name in WORKLOADS:
            sides = [shipped, host] * (rounds + 1)
            times = [side.submit(fit_seconds, name, data).result() for side in sides][2:]
            ours, tuned = min(times[::2]), min(times[1::2])
            ratios.append(ours / tuned)
            print(f"{name:16}{ours:6.2f} s against {tuned:.2f} s: {ratios[-1]:.2f}", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workloads", action="store_true")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    (workloads if arguments.workloads else processes)(arguments.data, arguments.rounds)
