"""`pytest --quick`: leave out each test that needs a server, and each that is marked `heavy`.

A test needs a server if it has a server's fixture, makes a database for a parameter that names one, or is marked
`server`. One that gets past these rules fails, whether or not the server is installed.
"""

from tests.support import servers_launch
from tests.support.servers import SERVER_DATABASES


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that need a server, and the heavy ones")


def pytest_configure(config):
    servers_launch.quick_run = config.getoption("quick")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        left_out = {item for item in items if item.get_closest_marker("heavy") or needs_server(item)}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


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
