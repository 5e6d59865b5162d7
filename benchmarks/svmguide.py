"""Repeat the runs of Hsu, Chang and Lin's guide with our three programs: svmguide.py DATA_FOLDER"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "svmguide1": ("svmguide1.xz", "svmguide1.t.xz"),
    "svmguide3": ("svmguide3.xz", "svmguide3.t"),
}
RUNS = [  # the data, whether it is scaled, the flags, and the published accuracy
    ("svmguide1", False, "", 66.925),
    ("svmguide1", True, "", 96.15),
    ("svmguide1", True, "-c 2 -g 2", 96.875),
    ("svmguide3", False, "", 2.43902),
    ("svmguide3", True, "", 12.1951),
    ("svmguide3", True, "-c 128 -g 0.125", 87.8049),
]


def run(*words):
    command = [sys.executable, "-m", "widemargin", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the svmguide files")
    data = parser.parse_args().data
    print("data       scaled  flags            published      ours  rows apart  objective")
    with tempfile.TemporaryDirectory() as folder:
        ranges, model, out, *scaled = (Path(folder, name) for name in "rmoab")
        for name, is_scaled, flags, published in RUNS:
            train, test = (data / file for file in FILES[name])
            if is_scaled:
                scaled[0].write_text(run("svm-scale", "-s", ranges, train))
                scaled[1].write_text(run("svm-scale", "-r", ranges, test))
                train, test = scaled
            log = run("svm-train", *flags.split(), train, model)
            counts = re.search(r"\((\d+)/(\d+)\)", run("svm-predict", test, model, out))
            right, rows = map(int, counts.groups())
            print(
                f"{name}  {is_scaled!s:6}  {flags:15}  {published:8g}%  {100 * right / rows:7g}%  "
                f"{right - round(published * rows / 100):10}  {re.search('obj = ([^,]+)', log)[1]}"
            )


if __name__ == "__main__":
    main()
