"""A made table with all that makes a real one awkward."""

import numpy as np
import pandas as pd

JOBS = ["admin.", "Blue collar", "Straße", "é", "AA", "Aa", "12", "a|b (c)*", "true"]


def customers(n_rows=300, seed=0, towns=5):
    """A frame with gaps and an ID; then text labels, and amounts."""
    rng = np.random.default_rng(seed)
    age, job = rng.normal(40, 10, n_rows).round(1), rng.integers(len(JOBS), size=n_rows)
    joined = 1.7e9 + rng.integers(10_000, size=n_rows) + 0.5
    amount = np.sin(age / 5) + (job % 3) + (joined - 1.7e9) / 5000 + rng.normal(0, 0.3, n_rows)
    frame = pd.DataFrame(
        {
            "id": [f"c{seed}-{number}" for number in range(n_rows)],
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, age),
            "job": pd.Series(np.array(JOBS, object)[job]).mask(rng.random(n_rows) < 0.1),
            "joined": joined,
            "town": [f"town {number}" for number in rng.integers(towns, size=n_rows)],
        }
    )
    return frame, np.where(amount > 2.6, "yes", "nö"), 1e9 + 1000 * amount


# Other spellings of those jobs, near misses, and gaps.
SPELLINGS = [" admin.", "ADMIN", "admin...", "admin x", "blue \t collar ", "Blue\xa0collar"]
SPELLINGS += [
    "Bluecollar",
    "STRASSE",
    "straße.",
    "e\u0301",
    "É",
    "aa",
    "Aa ",
    "Aa.",
    "aa..",
    "12.0",
]
SPELLINGS += ["012", "A|B (C)*", "a", "True", "", "  ", "....", None, np.nan, "astronaut"]
