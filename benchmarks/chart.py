"""Draw the race's speed-ups.

python benchmarks/chart.py FIGURES.json docs/speed-up.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

if __name__ == "__main__":
    rows = json.loads(Path(sys.argv[1]).read_text())
    names = sorted(rows, key=lambda name: rows[name]["speed-up"])
    figure, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
    bars = axes.barh(names, [rows[name]["speed-up"] for name in names], color="#0072B2")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linestyle="--", linewidth=1)
    axes.margins(x=0.1)
    axes.set_xlabel("The faster peer's fit time over ours (dashed: equal)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[2], dpi=100)
