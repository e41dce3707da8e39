import pytest

from tests.support.servers import trino_database
from tests.support.syncs import WRITTEN_TO


@pytest.fixture(params=WRITTEN_TO)
def target(request, new_database):
    return new_database(request.param)


@pytest.fixture
def duck(new_database):
    return new_database("duckdb")


@pytest.fixture
def iceberg(trino_server):
    return trino_database(trino_server, "iceberg")
