"""The seam between all that uses a kernel, and the hardware that computes it."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, as_array
from widemargin.native.rows import Rows, wrap
from widemargin.native.threads import Threads

VALUES_AT_ONCE = 2**19


class Products(NamedTuple):
    """Many products K[targets, sources] @ weights at once.

    Each line of `jobs` is one: the start and stop of its `targets`, and those of its `sources` and
    their `weights`. The jobs' targets lie end to end. Within a job they ascend.
    """

    jobs: np.ndarray
    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray

    @classmethod
    def one(cls, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> Self:
        return cls(np.array([[0, len(targets), 0, len(sources)]]), targets, sources, weights)

    def only(self, is_kept: np.ndarray) -> Self:
        """The same targets, with some of the sources."""
        kept, jobs = is_kept.nonzero()[0], self.jobs.copy()
        jobs[:, 2:] = kept.searchsorted(jobs[:, 2:])
        return self._replace(jobs=jobs, sources=self.sources[kept], weights=self.weights[kept])


class LineRecipe(NamedTuple):
    """How SMO can make a line of a Gram matrix by itself, in the working precision.

    With `norms`, the rows are short ones under the kernel exp(-gamma ‖x - z‖²). With `places`, they
    are the lines of a stored matrix, in which row i also has the column places[i].
    """

    rows: Rows
    norms: np.ndarray = np.zeros(0)  # squared
    gamma: float = 0.0
    places: np.ndarray = np.zeros(0, np.int64)


NO_RECIPE = {
    kind: LineRecipe(wrap(np.zeros((0, 0), kind)))
    for kind in map(np.dtype, (np.float32, np.float64))
}


class CacheHints(NamedTuple):
    """What a backend may want to know in order to keep kernel values."""

    budget: float = 0.0  # in bytes
    segments: np.ndarray | None = None  # the bounds of the classes, if problems are pairs of them
    sharing: float = 1.0  # how many problems need each value


NO_CACHE = CacheHints()


class KernelOperator(ABC):
    """The kernel matrix K among fixed rows, which are numbered from 0.

    A backend must give a bound, `block` and `multiply`, and that is enough to fit and to tune. To
    predict it needs `expand`. The rest are ways to be quicker, and have plain versions here. No
    result may depend on the number of threads.

    Attributes
    ----------
    largest_value : a bound on |K|.
    centre : a row that was taken off all rows on request, as a matrix of one row; or None.
    dtype : the working precision: that of `store_grams`, and of products that are not exact.
    is_remote : whether each call costs a round trip. Then the solver asks for `restricted`.
    could_use_float32 : whether `prepare` would choose it, if it were allowed to.
    bounds_rounding : whether products in float32 can come with a rigorous bound on their error.
    has_geometry : whether close rows have similar kernel columns, and `distances` is worth asking.
    is_local : whether a row affects few others, so that products are cheap beside a round's passes.
    prefers_order : whether `store_grams` is quicker on ascending rows.
    largest_whole_set : a problem of so few variables is best solved as one working set.
    most_gram_entries : where each call waits for a device, what one `store_grams` may be asked for.
        Then the solver makes a round's working sets so small that one call is enough.
    """

    centre: Matrix | None = None
    dtype: np.dtype = np.dtype(np.float64)
    is_remote = could_use_float32 = bounds_rounding = False
    has_geometry = is_local = prefers_order = False
    largest_whole_set = 256
    most_gram_entries: int | None = None

    def __init__(self, largest_value: float) -> None:
        if not largest_value < 1e150:
            raise ValueError(
                "Kernel values overflow at this scale of the data. Scale the features, or lower "
                "gamma or the degree."
            )
        self.largest_value = largest_value

    @abstractmethod
    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """K[rows, columns] in float64."""

    @abstractmethod
    def multiply(self, products: Products, exact: bool, recurs: bool = False) -> np.ndarray:
        """A sum for each target, in float64 if `exact`. `recurs`: these targets will come again."""

    def expand(
        self, X: Matrix, weights: sp.csr_array, threads: Threads, against: np.ndarray | None = None
    ) -> np.ndarray:
        """K(X, all rows) @ weights in float64, for new rows X. A device takes its own rows too.

        `against` has a number for each column, and allows a rougher sum on the same side of it.
        """
        raise NotImplementedError

    def weighted_sums(self, rows: np.ndarray, support: np.ndarray, weights: Matrix) -> np.ndarray:
        """K[rows, support] @ weights.T in float64. Each kernel value serves all the problems."""
        if weights.shape[0] == 1:
            order = rows.argsort(kind="stable")
            sums = self.multiply(Products.one(rows[order], support, as_array(weights)[0]), True)
            return sums[order.argsort(), None]
        step = max(64, VALUES_AT_ONCE // max(1, len(support)) // 64 * 64)
        parts = (rows[start : start + step] for start in range(0, len(rows), step))
        return np.concatenate([(weights @ self.block(support, part)).T for part in parts])

    def store_grams(
        self, jobs: np.ndarray, rows: np.ndarray, line_starts: np.ndarray, out: np.ndarray
    ) -> None:
        """Write the Gram matrix of each job's targets, which are also its sources.

        The line of rows[i] goes to out[line_starts[i]:], and has room for whole SIMD vectors.
        """
        for first, stop in jobs[:, :2]:
            places = line_starts[first:stop, None] + np.arange(stop - first)
            out[places] = self.block(rows[first:stop], rows[first:stop])

    def line_recipe(self, n_sets: int) -> LineRecipe | None:
        """If so many working sets do better to make the lines they need, without `store_grams`."""
        return None

    def prepare(self, allow_float32: bool, largest_problem: int) -> None:  # noqa: B027
        """Choose the working precision and a route, for problems of at most so many variables."""

    def would_thrash(self, entries: int) -> bool:
        """Whether problems whose kernel matrices have so many entries overflow a cache."""
        return False

    def multiply_with_bound(self, products: Products) -> tuple[np.ndarray, np.ndarray]:
        """The sums in the working precision, and a bound on the error of each."""
        raise NotImplementedError

    def distances(self, row: int, others: np.ndarray) -> np.ndarray:
        """Squared, and up to a constant."""
        raise NotImplementedError

    def restricted(self, rows: np.ndarray) -> "KernelOperator":
        """An operator in this process for these ascending rows, which it numbers from 0."""
        raise NotImplementedError
