"""Record what later releases must honour: `python tests/freeze.py models` or `surface`.

`models` saves and pickles each specimen that has no such file yet for this version, with its rows
and answers.
`surface` adds the new public names to the pinned ones. Only `--overwrite` replaces a saved model
or drops a pinned line, and that is for what was never released.
`signatures` lists those that the tour calls, which are then the ones that a wheel ships.
"""

import argparse
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import surface
from specimens import ALL_SPECIMENS, FILE_ONLY, SPECIMENS, answers, fitted, in_form, rows_of

import widemargin
from widemargin.native import signatures

FOLDER = Path(__file__).parent / "package" / "saved" / widemargin.__version__


def freeze_models(overwrite):
    paths = [FOLDER / f"{name}.wm" for name in SPECIMENS | FILE_ONLY]
    paths += [FOLDER / f"{name}.pickle" for name in ALL_SPECIMENS]
    if not (paths := [path for path in paths if overwrite or not path.exists()]):
        raise SystemExit(f"Every model is already in {FOLDER}; only --overwrite replaces them.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for path in paths:
        name = path.stem
        seed = int(name in ("nu-svc", "nu-svr", "linear-svc"))  # 1 gives sparse rows, two classes
        with warnings.catch_warnings(action="ignore"):
            model = fitted(name, seed)
        rows = rows_of(seed)[0]
        expected = {"rows": rows} | answers(model, in_form(name, rows, sparse=False))
        if path.suffix == ".wm":
            np.savez_compressed(path.with_suffix(".npz"), **expected)
            widemargin.save(model, path)
        else:
            path.write_bytes(pickle.dumps((model, expected), protocol=4))
    print(f"Saved {len(paths)} files in {FOLDER}.")


def freeze_surface(overwrite):
    lines = surface.lines()
    if not overwrite and (lost := set(surface.PINNED.read_text("utf-8").splitlines()) - set(lines)):
        raise SystemExit("\n".join(["Only --overwrite drops these pinned lines:", *sorted(lost)]))
    surface.PINNED.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def freeze_signatures(overwrite):
    tour = [sys.executable, Path(__file__).with_name("tour.py")]
    called = subprocess.run(tour, stdout=subprocess.PIPE, text=True, check=True).stdout
    heading = "# What a wheel compiles ahead. `python tests/freeze.py signatures` writes this.\n"
    signatures.LIST.write_text(heading + called, "utf-8")


JOBS = {"models": freeze_models, "signatures": freeze_signatures, "surface": freeze_surface}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=JOBS)
    parser.add_argument("--overwrite", action="store_true")
    arguments = parser.parse_args()
    for what in arguments.what:
        JOBS[what](arguments.overwrite)
