"""What Airflow asks of a provider: its name, its parts and its settings."""

from typing import Any

from . import __version__


def _option(
    description: str, kind: str, *, default: str | None = None, example: str | None = None, added: str = "1.0.0"
) -> dict[str, Any]:
    return {"description": description, "version_added": added, "type": kind, "default": default, "example": example}


_OPTIONS = {
    "report_dir": _option(
        "Where the operators write their full reports: a folder or an object-store URL. The reports hold data, and the"
        " API server must be able to read them. When empty, a private folder, integrity/reports, in the Airflow home.",
        "string",
        example="s3://aws_default@my-bucket/integrity",
    ),
    "max_xcom_bytes": _option("The most that a task's report may take in XCom.", "integer", default="49152"),
    "max_mapped_xcom_bytes": _option("The same, for each instance of a mapped task.", "integer", default="2048"),
    "memory_limit": _option("The memory that a task's embedded DuckDB may use.", "string", example="2GB"),
    "threads": _option("The threads that a task's embedded DuckDB may use.", "integer", example="4"),
    "temp_directory": _option("Where a task's embedded DuckDB spills to disk.", "string", example="/mnt/scratch"),
    "lock_wait": _option("Seconds to wait for a lock that another process holds.", "float", example="30"),
    "max_bytes_billed": _option(
        "The most bytes that BigQuery may bill one task for.", "string", example="10GB", added="1.1.0"
    ),
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-integrity",
        "name": "Integrity",
        "description": "Prove that a load is right, audit Type 2 history, and repair it safely.",
        "versions": [__version__],
        "operators": [{"integration-name": "Integrity", "python-modules": ["airflow_provider_integrity.operators"]}],
        "hooks": [{"integration-name": "Integrity", "python-modules": ["airflow_provider_integrity.hooks"]}],
        "extra-links": ["airflow_provider_integrity.plugin.link.ReportLink"],
        "config": {"integrity": {"description": "Defaults for the integrity operators.", "options": _OPTIONS}},
    }
