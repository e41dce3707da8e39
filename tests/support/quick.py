"""`pytest --quick`: run one case of each test, but for those that need a server or are marked `heavy`.

A test needs a server if it has a server's fixture, makes a database for a parameter that names one, or is marked
`server`. One that gets past these rules fails, whether or not the server is installed.
"""

import pytest

from tests.support import servers_launch
from tests.support.servers import SERVER_DATABASES

# Most cases elsewhere start DuckDB, and together they would take three times as long.
EVERY_CASE_IN = {"model", "probe", "report"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="one case of each test that is light and needs no server")


def pytest_configure(config):
    servers_launch.quick_run = config.getoption("quick")


@pytest.hookimpl(trylast=True)  # after -m and -k, so that the first case is one that they allow
def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    first = {}
    for item in items:
        if not (item.get_closest_marker("heavy") or needs_server(item)):
            first.setdefault(item if item.path.parent.name in EVERY_CASE_IN else (item.path, item.originalname), item)
    kept = set(first.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = first.values()


def needs_server(item):
    if item.get_closest_marker("server") or any(map(_is_server_fixture, item.fixturenames)):
        return True
    # Only a fixture with `request` can start a server by name. Elsewhere, such a parameter is a dialect or a scheme.
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "request" in item.fixturenames and _names_server(parameters)


def _is_server_fixture(name):
    return name in SERVER_DATABASES or name.endswith("_server")


def _names_server(value):
    if isinstance(value, dict):
        return any(map(_names_server, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_names_server, value))
    return isinstance(value, str) and value in SERVER_DATABASES
