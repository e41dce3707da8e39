"""One run of the doctor, from the connection to the verdict."""

import platform
from collections import Counter
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import get_args

from ..model.doctor_result import DoctorResult, Status
from ..model.errors import EngineError, IntegrityError
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..sources.locations import open_database
from .gates import check_gates
from .types import check_hashes, check_types, error_words


def run_doctor(session: Session, location: object) -> DoctorResult:
    with session.new_check() as own:
        engine = open_database(own, location)
        checks = own.run(lambda: list(check_types(engine)))
        if all(check.status == "skipped" for check in checks):
            raise EngineError(f"No type could be checked on {engine.label}. {checks[0].name}: {checks[0].note}")
        checks.append(own.run(lambda: check_hashes(engine)))
        versions = _versions(engine)
    gates = list(check_gates(session, location))
    checks += [check for check, _ in gates]
    counts = Counter(check.status for check in checks)
    result = DoctorResult(
        verdict="divergent" if counts["wrong"] else "match",
        database=engine.label,
        engine=engine.name,
        path=engine.path,
        versions=versions,
        totals={status: counts[status] for status in get_args(Status)},
        checks=checks,
        queries=engine.queries + sum(queries for _, queries in gates),
    )
    return session.finish(result)


def _versions(engine: Engine) -> dict[str, str]:
    try:
        server = engine.server_version()
    except IntegrityError as error:
        error_words(error)
        server = "unknown"
    module = type(engine.connection).__module__.partition(".")[0].lstrip("_")
    versions = {"server": server, "driver": module}
    for package in [*packages_distributions().get(module, ()), "sqlglot", "duckdb"]:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions | {"python": platform.python_version()}
