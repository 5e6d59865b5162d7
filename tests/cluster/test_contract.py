"""The Dask operator keeps the contract of every backend."""

import numpy as np
import pytest
from contract import KERNELS, OperatorContract, slow_gram
from dask_data import uneven
from reference import blobs

from widemargin.backends.choice import kernel_operator
from widemargin.backends.dask.rows import ClusterRows
from widemargin.backends.dask.session import Session
from widemargin.formula import formula_of
from widemargin.native.threads import Threads


@pytest.mark.parametrize(("name", "sparse"), [("rbf", False), ("mixed", True)])
class TestOnACluster(OperatorContract):
    @pytest.fixture
    def subject(self, client, name, sparse):
        X, order = blobs(330, 6, density=0.8)[0], np.random.default_rng(0).permutation(330)[:300]
        with Session() as session, Threads(1) as threads:
            rows = ClusterRows(session, uneven(X, sparse), None, None)
            operator = kernel_operator(formula_of(KERNELS[name][0]), rows, order, threads)
            assert operator.is_remote
            yield operator, slow_gram(name, X[order], X[order])
