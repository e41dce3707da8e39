"""A real PgBouncer in transaction mode, in front of one test's database."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

from tests.support.servers_launch import HOST, _folder, _running, _wait, connect_postgres, find_program, free_port

POOL_SIZE = 4
_CONFIGURATION = """
[databases]
{name} = host={host} port={server_port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
ignore_startup_parameters = options
"""


@contextmanager
def run_pgbouncer(database):
    """The same database, by way of a pool that gives each transaction the connection that has been idle longest."""
    program, port, name = find_program("PgBouncer", "pgbouncer"), free_port(), database.name
    # PgBouncer will not run as root.
    account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with _folder("pgbouncer") as folder:
        if account:
            shutil.chown(folder, account["user"])
        settings = _CONFIGURATION.format(name=name, host=HOST, server_port=database.port, port=port, size=POOL_SIZE)
        (folder / "pgbouncer.ini").write_text(settings)
        (folder / "users.txt").write_text('"postgres" ""\n')
        with _running([program, "pgbouncer.ini"], folder, port, **account) as server:
            _wait(server, folder, lambda: connect_postgres(port, name).close())
            url = f"postgresql://postgres@{HOST}:{port}/{name}"
            yield replace(database, url=url, port=port, connect=lambda: connect_postgres(port, name))
