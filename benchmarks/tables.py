"""Time reading and encoding a numeric CSV, against `pandas.read_csv` alone: tables.py

Encoding is all that `TableModel.fit` does before its estimator's fit. The two are timed in turns,
and a time is the best of five.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from race import best_in_turns
from sklearn.base import BaseEstimator

from widemargin import TableModel
from widemargin.io.table_layout import Dialect
from widemargin.io.tables import read_table

NUMBERS = {
    "all digits": lambda random, shape: random.normal(size=shape),
    "4 decimals": lambda random, shape: random.normal(size=shape).round(4),
    "1% gaps": lambda random, shape: np.where(
        random.random(shape) < 0.01, np.nan, random.normal(size=shape).round(4)
    ),
    "like 7.253": lambda random, shape: 2.001 + random.integers(0, 6000, shape) / 500,
    "mostly 0": lambda random, shape: np.where(
        random.random(shape) < 0.9, 0, random.random(shape).round(4)
    ),
    "counts": lambda random, shape: random.integers(0, 5000, shape),
}


class Idle(BaseEstimator):
    def fit(self, X: np.ndarray, y: None) -> "Idle":
        return self


def read_and_encode(path: Path) -> None:
    table = read_table(path, Dialect(), ["y"])
    del table["y"]
    TableModel(Idle()).fit(table)


def main() -> None:
    print("rows x columns  numbers     ours, s  pandas, s  ratio")
    for shape in ((200, 5000), (1_000_000, 10)):
        for name, draw in NUMBERS.items():
            frame = pd.DataFrame(draw(np.random.default_rng(0), shape)).add_prefix("x")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "table.csv")
                frame.assign(y=np.arange(shape[0]) % 2).to_csv(
                    path, index=False, float_format=None if name == "all digits" else "%g"
                )
                reads = [partial(read, path) for read in (read_and_encode, pd.read_csv)]
                ours, theirs = best_in_turns(reads, rounds=5)
            size = f"{shape[0]} x {shape[1]}"
            print(f"{size:15} {name:11} {ours:7.2f}  {theirs:9.2f}  {ours / theirs:5.1f}")


if __name__ == "__main__":
    main()
