"""Which ways a fit took, so that a test which names one can assert that it ran."""

import numpy as np

from widemargin.backends.cpu import operator
from widemargin.backends.cpu.cache import LineCache
from widemargin.backends.cpu.linear import LinearMatrix
from widemargin.backends.cpu.matrix import KernelMatrix
from widemargin.backends.cpu.operator import CpuOperator
from widemargin.backends.cpu.postings import PostingsMatrix
from widemargin.backends.cpu.pruning import KdTreePruner
from widemargin.backends.stored import StoredOperator
from widemargin.native.threads import Threads
from widemargin.solvers.kernel.residuals import Residuals
from widemargin.solvers.kernel.smo import solve_blocks
from widemargin.solvers.kernel.working_sets import WorkingSets


def always(*_, **__):
    return True


def solves(test):
    """Whether SMO is run, on a Gram buffer and a `LineRecipe` that pass the test."""
    return lambda _, loop, *rest: loop is solve_blocks and test(rest[5], rest[7])


# A route has run when its method is called with arguments that pass its test.
ROUTES = {
    "float32": (CpuOperator, "multiply", lambda self, *_, **__: self.dtype == np.float32),
    "float64": (Threads, "run", solves(lambda grams, _: grams.dtype == np.float64)),
    "computed lines": (Threads, "run", solves(lambda _, recipe: len(recipe.norms))),
    "copied lines": (Threads, "run", solves(lambda _, recipe: len(recipe.places))),
    "screening": (CpuOperator, "multiply_with_bound", always),
    "neighbours": (CpuOperator, "distances", always),
    "ahead": (Threads, "run_beside", always),
    "thinned": (WorkingSets, "select", lambda *arguments: arguments[-1].strides.max() > 1),
    "sparse": (KernelMatrix, "__init__", lambda self, rows, *_: rows.n_slots > 0),
    "lattice": (KernelMatrix, "__init__", lambda self, rows, *_: rows.unit > 0),
    "postings": (PostingsMatrix, "_spread", always),
    "screened scores": (KernelMatrix, "expand_with_bound", always),
    "lone row": (operator, "lone_row_scores", always),
    "symmetry": (KernelMatrix, "symmetric_product", always),
    "through w": (LinearMatrix, "add_product", always),
    "cache": (LineCache, "add_product", always),
    "cached grams": (LineCache, "store_grams", always),
    "eviction": (LineCache, "add_product", lambda self, *_: not self.holds_everything),
    "pruning": (KdTreePruner, "add_product", always),
    "stored": (StoredOperator, "multiply", always),
    "shrinking": (Residuals, "follow", lambda self, active, *_: len(active[0]) < len(self.target)),
}


def watch(monkeypatch):
    taken = set()

    def spy(name, method, applies):
        def spied(*arguments, **keywords):
            if applies(*arguments, **keywords):
                taken.add(name)
            return method(*arguments, **keywords)

        return spied

    for name, (owner, method, applies) in ROUTES.items():
        monkeypatch.setattr(owner, method, spy(name, getattr(owner, method), applies))
    return taken
