"""Whole programs, as they are and with our SVMs:  python benchmarks/drop_in.py DATA [PART ...]

It needs the `others` extra, and Debian's libsvm-tools. Times include the start of each process.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OURS = [sys.executable, "-m", "widemargin"]


def timed(*command):
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def compare(name, theirs, ours, figures):
    """`figures` is the part of the last line of output that the two should share."""
    (slow, wanted), (quick, found) = timed(*theirs), timed(*ours)
    wanted, found = (output.splitlines()[-1].split()[figures] for output in (wanted, found))
    apart = max(abs(float(a) - float(b)) for a, b in zip(wanted, found, strict=True))
    print(f"{name:12} {slow:6.1f} s, ours {quick:5.1f} s: {slow / quick:4.1f}x; {apart:.4f} apart")


def scripts(data):
    for script in sorted(Path(__file__).with_name("unedited").glob("*.py")):
        compare(script.name, [sys.executable, script], [*OURS, "run", script], slice(None))


def grid(data):
    with tempfile.TemporaryDirectory() as folder:
        scaled = Path(folder, "svmguide1")
        scaled.write_text(timed(*OURS, "svm-scale", data / "svmguide1.xz")[1])
        flags = "-svmtrain", shutil.which("svm-train"), "-gnuplot", "null", "-out", "null", scaled
        theirs = [sys.executable, shutil.which("svm-grid"), *flags]
        compare("grid.py", theirs, [*OURS, "svm-grid", *flags], slice(-1, None))


def main():
    parts = {"scripts": scripts, "grid": grid}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
