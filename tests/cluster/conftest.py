import pytest

from widemargin.cli.cluster import local_cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback, shared by all tests here."""
    with local_cluster(2, threads_per_worker=1, memory_limit="4GB") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
