"""Proof that no hard margin or tube exists: a point in the convex hulls of both sides.

Each variable asks for sign · f(row) >= demand. If two weighted sets of rows, one of each sign,
have the same mean features, then f has the same mean on both, so their demands sum to at most 0.
"""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, squeeze

ROUNDING = 1e-13


def common_point(features: Matrix, signs: np.ndarray, demands: np.ndarray) -> np.ndarray | None:
    """Weights >= 0, summing to 1 on each side, with equal mean features and a positive demand.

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
    found = linprog(-demands, A_eq=system, b_eq=wanted, options={"time_limit": 20})
    if not found.success:
        return None
    used = np.flatnonzero(found.x > 1e-12)
    basis = system[:, used].toarray()
    weights = np.zeros(len(signs))
    weights[used] = np.maximum(np.linalg.lstsq(basis, wanted)[0], 0)
    is_common = np.abs(basis @ weights[used] - wanted).max() <= ROUNDING
    return weights if is_common and demands @ weights > 1e-9 * np.abs(demands) @ weights else None
