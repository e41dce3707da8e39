import pytest


@pytest.fixture
def duck(new_database):
    return new_database("duckdb")


@pytest.fixture(params=["duckdb", "postgres", "mysql"])
def database(request, new_database):
    """Each engine on which a repair is applied without an opt-in."""
    return new_database(request.param)
