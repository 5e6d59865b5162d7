"""The rows that a kernel fit works on: those with weight, sorted by class, with copies merged.

Within a class they are sorted by a hash of their values. So the order in which rows were given, and
whether a row was repeated or weighted, leave no trace in the problem; and any run of rows is a
fair sample.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import DeviceRows, Matrix, is_sparse
from widemargin.native.jit import compiled, helper
from widemargin.native.rows import Rows, column_of
from widemargin.native.spans import map_rows, map_spans
from widemargin.native.threads import Threads

COLUMN_STEP, MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)  # of the hash
CLASS_AT, CLASS_BITS = np.uint64(52), np.uint64(12)  # in a key to sort by
FEW_ROWS = 500  # for so few, a stable sort is as quick


@dataclass(frozen=True)
class TrainingSet:
    members: np.ndarray  # the user's row numbers, with copies next to each other
    member_weights: np.ndarray
    firsts: np.ndarray  # where each distinct row starts among the members, and last their count
    rows: np.ndarray  # the user's row number of each distinct row
    weights: np.ndarray
    labels: np.ndarray
    hashes: np.ndarray  # of all the user's rows, if they have features

    @classmethod
    def of(
        cls,
        X: Matrix | DeviceRows | None,
        labels: np.ndarray,
        weights: np.ndarray,
        threads: Threads | None = None,
    ) -> "TrainingSet":
        """`labels` are class numbers or targets. Without X, rows are taken to be distinct."""
        members = weights.nonzero()[0]
        is_new = np.ones(len(members) + 1, bool)
        hashes = np.zeros(0, np.uint64) if X is None else hash_rows(X, threads)
        if X is None:
            members = members[np.argsort(labels[members], kind="stable")]
        else:
            members = _sort(members, labels, hashes, is_new)
            suspects = (~is_new).nonzero()[0]
            if len(suspects):
                is_new[suspects] = _differ(X, members[suspects - 1], members[suspects], threads)
        firsts = is_new.nonzero()[0]
        member_weights = weights[members]
        merged = np.add.reduceat(member_weights, firsts[:-1])
        rows = members[firsts[:-1]]
        return cls(members, member_weights, firsts, rows, merged, labels[rows], hashes)

    def scaled(self, factors: np.ndarray) -> "TrainingSet":
        """With the weights of each class multiplied by its factor."""
        if set(factors.tolist()) == {1}:
            return self
        factors = factors[self.labels]
        member_weights = self.member_weights * np.repeat(factors, np.diff(self.firsts))
        return replace(self, member_weights=member_weights, weights=self.weights * factors)

    def share_out(self, rows: np.ndarray, beta: np.ndarray, C: float) -> tuple[np.ndarray, ...]:
        """Hand coefficients of distinct rows, where |beta| <= C · weight, back to the copies.

        Copies fill up one after another, so that at most one is left free. Returns, for each
        share, its index in `rows`, the user's row number, and its value.
        """
        if len(self.rows) == len(self.members):
            return np.arange(len(rows)), self.rows[rows], beta
        is_full = np.abs(beta) >= C * self.weights[rows]
        arguments = self.firsts, self.member_weights, rows, beta, float(C), is_full
        origins, places, shares = _fill_copies(*arguments)
        return origins, self.members[places], shares

    def places_of(self, n_rows: int) -> np.ndarray:
        """The distinct row of each of the user's rows, or -1."""
        places = np.full(n_rows, -1)
        places[self.members] = np.repeat(np.arange(len(self.rows)), np.diff(self.firsts))
        return places


def fingerprint(hashes: np.ndarray, labels: np.ndarray) -> str:
    """Tells whether rows and labels are those of the fit."""
    return hashlib.sha256(hashes.tobytes() + labels.tobytes()).hexdigest()[:32]


def _sort(
    members: np.ndarray, labels: np.ndarray, hashes: np.ndarray, is_new: np.ndarray
) -> np.ndarray:
    """Sort the members, and clear `is_new` where one seems to repeat the one before."""
    is_real, is_few = labels.dtype.kind == "f", len(members) < FEW_ROWS
    bits = (labels + 0.0 if is_real else labels.astype(np.int64)).view(np.uint64)
    keys = _keys(members, bits, hashes, is_real)
    members = _mark_copies(
        members, keys, keys.argsort(kind="stable" if is_few else None), bits, is_new
    )
    if not is_few and np.count_nonzero(is_new) < len(is_new):  # restore the user's order of copies
        copies = (~(is_new[:-1] & is_new[1:])).nonzero()[0]
        offsets = is_new[copies].cumsum() * len(hashes)
        members[copies] = np.sort(offsets + members[copies]) - offsets
    return members


@compiled
def _keys(members: np.ndarray, labels: np.ndarray, hashes: np.ndarray, is_real: bool) -> np.ndarray:
    keys = np.empty(len(members), np.uint64)
    for k in range(len(keys)):
        label, own = labels[members[k]], hashes[members[k]]
        keys[k] = own ^ label * COLUMN_STEP if is_real else label << CLASS_AT | own >> CLASS_BITS
    return keys


@compiled
def _mark_copies(
    members: np.ndarray, keys: np.ndarray, order: np.ndarray, labels: np.ndarray, is_new: np.ndarray
) -> np.ndarray:
    ordered = np.empty_like(members)
    for k in range(len(order)):
        ordered[k] = members[order[k]]
        if k and keys[order[k]] == keys[order[k - 1]]:
            is_new[k] = labels[ordered[k]] != labels[ordered[k - 1]]
    return ordered


def hash_rows(X: Matrix | DeviceRows, threads: Threads | None = None) -> np.ndarray:
    if isinstance(X, DeviceRows):
        return X.hashes()
    return map_rows(lambda rows: _hash_rows(rows, rows.values.view(np.uint64)), X, threads)


def _differ(
    X: Matrix | DeviceRows, these: np.ndarray, those: np.ndarray, threads: Threads | None
) -> np.ndarray:
    if isinstance(X, DeviceRows):
        return X.differ(these, those)

    def differ(span: slice) -> np.ndarray:
        unequal = X[these[span]] != X[those[span]]
        return np.diff(unequal.indptr) > 0 if is_sparse(unequal) else unequal.any(axis=1)

    return np.concatenate(map_spans(differ, len(these), len(these) * X.size // X.shape[0], threads))


@helper
def _hash_entry(column: int, bits: int) -> np.uint64:
    """0 for ±0.0, so that stored and absent zeros agree. Entries add up, in any order."""
    mixed = (bits ^ bits >> np.uint64(32)) + np.uint64(column) * COLUMN_STEP
    mixed *= MIXER
    return mixed ^ mixed >> np.uint64(29) if bits << np.uint64(1) else np.uint64(0)


@compiled
def _hash_rows(rows: Rows, bits: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(rows.starts) - 1, np.uint64)
    for i in range(len(hashes)):
        total, start = np.uint64(0), rows.starts[i]
        for entry in range(start, rows.starts[i + 1]):
            total += _hash_entry(column_of(rows, start, entry), bits[entry])
        hashes[i] = total
    return hashes


@compiled
def _fill_copies(
    firsts: np.ndarray,
    member_weights: np.ndarray,
    rows: np.ndarray,
    beta: np.ndarray,
    C: float,
    is_full: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = 0
    for row in rows:
        room += firsts[row + 1] - firsts[row]
    origins, places, shares = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    count = 0
    for i in range(len(rows)):
        left = abs(beta[i])
        for place in range(firsts[rows[i]], firsts[rows[i] + 1]):
            share = C * member_weights[place]
            if not is_full[i]:
                share = min(share, left)
            if share > 0:
                origins[count], places[count] = i, place
                shares[count] = share if beta[i] > 0 else -share
                count, left = count + 1, left - share
    return origins[:count], places[:count], shares[:count]


def entry_variance(
    X: Matrix | DeviceRows, rows: np.ndarray, weights: np.ndarray, threads: Threads | None = None
) -> float:
    """The variance of all entries of X[rows], where a row of weight k counts k times."""
    moments = X.moments() if isinstance(X, DeviceRows) else map_rows(_moments, X, threads)
    return _pooled_variance(moments, rows, weights)


@compiled
def _moments(rows: Rows) -> np.ndarray:
    """Each row's mean, that mean's own rounding, and its variance.

    Two passes, for large offsets. Zeros count apart, so that storing them changes no bit.
    """
    moments = np.empty((len(rows.starts) - 1, 3))
    for i in range(len(moments)):
        total, squares, shift, zeros = 0.0, 0.0, 0.0, rows.width
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[entry]
        mean = total / rows.width
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = rows.values[entry]
            off = (value - mean) * (value != 0)
            squares, shift, zeros = squares + off * off, shift + off, zeros - (value != 0)
        drift = (shift - zeros * mean) / rows.width
        moments[i, 0], moments[i, 1] = mean, drift
        moments[i, 2] = (squares + zeros * mean * mean) / rows.width - drift * drift
    return moments


@compiled
def _pooled_variance(moments: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> float:
    origin, shift, count, squares = moments[rows[0], 0], 0.0, 0.0, 0.0
    for i in range(len(rows)):
        shift += weights[i] * (moments[rows[i], 0] - origin + moments[rows[i], 1])
        count += weights[i]
    shift /= count
    for i in range(len(rows)):
        off = moments[rows[i], 0] - origin + moments[rows[i], 1] - shift
        squares += weights[i] * (moments[rows[i], 2] + off * off)
    variance, mean = squares / count, origin + shift
    return variance if variance > 1e-30 * mean * mean else 0.0
