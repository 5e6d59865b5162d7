"""Keeps equal the descriptions that several estimators' docstrings have in common.

Each docstring holds its whole text, so that editors can show it as well as `help()`. To change a
shared description, edit it in the class that `SOURCES` leads back to, and run

    python docs/share_docstrings.py

To give a class a shared entry, write only its line `name : type, default=...`, and run the same.
To word an entry for one class alone, add its name to that class's line of `SOURCES`.
"""

import inspect
import re
from pathlib import Path
from textwrap import indent

import widemargin
from widemargin.cli.docstrings import entries

# A class: those that it copies from, of which the first to have an entry gives it; and the entries
# that it words for itself. A source comes before the classes that copy it.
SOURCES = {
    "SVC": ("", ""),
    "NuSVC": ("SVC", ""),
    "SVR": ("SVC", "C n_support_ dual_coef_ intercept_ n_iter_"),
    "NuSVR": ("SVR", "C"),
    "OneClassSVM": ("SVR", ""),
    "SVCCV": ("SVC", "max_time certificate_ gamma_ n_iter_"),
    "SVRCV": ("SVCCV SVR", "cv scoring best_params_ positive_"),
    "SVMRFE": ("SVCCV SVC", "kernel C Cs cv scoring device support_ best_params_ cv_results_"),
    "LinearSVC": (
        "SVC",
        "tol C multi_class random_state max_iter coef_ intercept_ multipliers_ margin_ n_iter_",
    ),
    "LinearSVR": ("LinearSVC", "loss coef_ intercept_ n_iter_"),
    "LinearClassifier": (
        "LinearSVC",
        "loss penalty tol max_iter multi_class random_state intercept_ certificate_",
    ),
    "LinearRegressor": ("LinearClassifier", "loss coef_ intercept_ n_iter_"),
    "Ridge": ("LinearSVC", "max_iter tol warm_start coef_ intercept_ n_iter_"),
    "Lasso": ("LinearSVC Ridge", "alpha coef_ intercept_ n_iter_"),
}


def stale_copies():
    """The text that each entry should have, by class and name, where it has another."""
    texts, stale = {}, {}
    for owner, (sources, own) in SOURCES.items():
        kind = getattr(widemargin, owner)
        texts[owner] = {}
        for name, (_, text) in (entries(kind) | entries(kind, "Attributes")).items():
            given = (texts[source][name] for source in sources.split() if name in texts[source])
            texts[owner][name] = text if name in own.split() else next(given, text)
            if texts[owner][name] != text:
                stale.setdefault(kind, {})[name] = texts[owner][name]
    return stale


def rewritten(code, texts):
    """A class's code, with these descriptions under the same names."""
    for name, text in texts.items():
        old = re.search(rf"^    {name} : .*\n((?:\n? {{8}}.*\n)*)", code, re.MULTILINE)
        code = code[: old.start(1)] + indent(text, " " * 8) + "\n" + code[old.end(1) :]
    return code


def main():
    stale = stale_copies()
    codes = {kind: inspect.getsource(kind) for kind in stale}  # before any line moves
    for kind, texts in stale.items():
        path, code = Path(inspect.getfile(kind)), codes[kind]
        path.write_text(path.read_text("utf-8").replace(code, rewritten(code, texts)), "utf-8")
        print(f"{kind.__name__}: {', '.join(texts)}")


if __name__ == "__main__":
    main()
