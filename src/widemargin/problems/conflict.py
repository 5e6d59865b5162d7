"""Proof that no hard margin exists: a point in the convex hulls of both classes."""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, squeeze

ROUNDING = 1e-13


def common_point(features: Matrix, signs: np.ndarray) -> np.ndarray | None:
    """Weights >= 0, summing to 1 in each class, under which the classes' mean features are equal.

    A linear programme finds a vertex, so few weights are non-zero. Its tolerance is loose, so the
    weights are solved for again, and must then hold to rounding. None if there are none.
    """
    from scipy.optimize import linprog

    features = sp.csr_array(features, copy=True)
    features.eliminate_zeros()
    features = squeeze(features, np.unique(features.indices))[:, :-1]
    scales = abs(features).max(axis=0).toarray().ravel() if features.shape[1] else np.ones(0)
    signed = sp.diags_array(1 / scales) @ features.T @ sp.diags_array(signs)
    system = sp.vstack([sp.csr_array(np.array([signs > 0, signs < 0], float)), signed], "csc")
    wanted = np.append([1.0, 1.0], np.zeros(len(scales)))
    found = linprog(np.zeros(len(signs)), A_eq=system, b_eq=wanted, options={"time_limit": 20})
    if not found.success:
        return None
    used = np.flatnonzero(found.x > 1e-12)
    basis = system[:, used].toarray()
    weights = np.zeros(len(signs))
    weights[used] = np.maximum(np.linalg.lstsq(basis, wanted)[0], 0)
    return weights if np.abs(basis @ weights[used] - wanted).max() <= ROUNDING else None
