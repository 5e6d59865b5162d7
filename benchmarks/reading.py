"""Time `read_libsvm` on ijcnn1 against scikit-learn's reader: reading.py DATA_FOLDER

The file is unpacked first, and also repeated ten times. A time is the best of five. Memory is the
peak of what Python and NumPy allocate during one read.
"""

import argparse
import lzma
import tempfile
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

from sklearn.datasets import load_svmlight_file

from widemargin.io import read_libsvm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ijcnn1.xz")
    text = lzma.decompress((parser.parse_args().data / "ijcnn1.xz").read_bytes())
    print("copies  file, MB  ours, s  scikit-learn, s  ratio  our peak, MB  result, MB")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ijcnn1")
            path.write_bytes(text * copies)
            (X, y), (their_X, their_y) = read_libsvm(path), load_svmlight_file(path)
            if (their_X != X).nnz or (y != their_y).any():
                raise SystemExit("The two readers disagree.")
            ours, theirs = (
                min(timeit.repeat(partial(read, path), number=1, repeat=5))
                for read in (read_libsvm, load_svmlight_file)
            )
            tracemalloc.start()
            read_libsvm(path)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        result = sum(part.nbytes for part in (X.data, X.indices, X.indptr, y))
        print(
            f"{copies:6}  {copies * len(text) / 1e6:8.1f}  {ours:7.3f}  {theirs:15.3f}  "
            f"{theirs / ours:5.1f}  {peak / 1e6:12.1f}  {result / 1e6:10.1f}"
        )


if __name__ == "__main__":
    main()
