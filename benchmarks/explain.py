"""Time `explain` against `shap.KernelExplainer` on the bank data: explain.py DATA_FOLDER

Both get the same model, the same 32 background rows, and the table's 19 columns as players. SHAP
runs with its default number of samples. It scores features that are already encoded, through our
own `decision_function`, so it pays for no table handling; our time includes that.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from shap.utils._legacy import DenseData  # its one way to make a player of several features

from widemargin import SVC, TableModel, explain

TRAINING_ROWS = 33_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with bank-additional-full.csv.xz")
    parser.add_argument("--rows", type=int, default=1000, help="how many we explain")
    parser.add_argument("--shap-rows", type=int, default=10, help="how many of those SHAP does")
    arguments = parser.parse_args()

    table = pd.read_csv(arguments.data / "bank-additional-full.csv.xz", sep=";")
    table = table.drop(columns="duration").sample(frac=1, random_state=0)
    y = table.pop("y")
    model = TableModel(SVC(class_weight="balanced")).fit(table[:TRAINING_ROWS], y[:TRAINING_ROWS])
    rows = table[TRAINING_ROWS:][: arguments.rows]
    print(f"{len(model.estimator_.support_):,} support vectors, {len(model.columns_)} columns")

    explain(model, rows[:1])  # loads the machine code
    start = time.perf_counter()
    ours = explain(model, rows)
    our_time = (time.perf_counter() - start) / len(rows)
    miss = abs(ours.base + ours.values.sum(axis=1) - model.decision_function(rows)).max()
    print(f"explain: {1e3 * our_time:.2f} ms a row; sums are within {miss:.0e} of the scores")

    ends = np.cumsum([column.width for column in model.columns_])
    players = DenseData(model.background_, list(ours.names), np.split(range(ends[-1]), ends[:-1]))
    explainer = shap.KernelExplainer(model.estimator_.decision_function, players)
    features = model.transform(rows[: arguments.shap_rows])
    start = time.perf_counter()
    theirs = explainer.shap_values(features, l1_reg=False, silent=True)
    their_time = (time.perf_counter() - start) / len(features)
    exact = ours.values[: len(features)]
    print(
        f"shap {shap.__version__}: {1e3 * their_time:.0f} ms a row; it misses by up to "
        f"{abs(theirs - exact).max():.1e}, where values reach {abs(exact).max():.2f}"
    )
    print(f"explain is {their_time / our_time:.0f} times as quick")


if __name__ == "__main__":
    main()
