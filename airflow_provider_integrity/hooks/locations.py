"""The locations that only Airflow can resolve: `conn:ID`, and paths on an object store."""

from typing import Any

from airflow.providers.common.compat.sdk import AirflowException
from airflow.sdk import ObjectStoragePath
from airflow.sdk.io import attach, has_fs

from ..model.errors import InputError
from ..model.locations import Side, StoredFiles
from ..model.passwords import blanked
from ..probe.engines.declaration import for_scheme
from .integrity import IntegrityHook, asking_airflow

_PROVIDERS = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "apache-airflow-providers-amazon[s3fs]"),
    **dict.fromkeys(("gs", "gcs"), "apache-airflow-providers-google"),
    **dict.fromkeys(("abfs", "abfss", "adl"), "apache-airflow-providers-microsoft-azure"),
}


def resolve_location(location: Any) -> Any:
    """`conn:ID` as an `IntegrityHook`, and an object-store URL or `ObjectStoragePath` as `StoredFiles`.

    A URL may name its connection, as in `s3://aws_default@bucket/key`. Anything else comes back as given.
    """
    if isinstance(location, Side):
        return Side(resolve_location(location.location), location.table, location.query)
    if isinstance(location, IntegrityHook):
        return location.look_up()
    if isinstance(location, ObjectStoragePath):
        return _stored(location.protocol or "file", location.conn_id, location.path)
    if not isinstance(location, str):
        return location
    if location.startswith("conn:"):
        return IntegrityHook(location.removeprefix("conn:")).look_up()
    scheme, is_url, rest = location.partition("://")
    # Asking Airflow for its file systems imports every provider that has one, so the usual cases go first.
    if not is_url or scheme == "file" or for_scheme(scheme) or not (scheme in _PROVIDERS or has_fs(scheme)):
        return location
    # Not parsed as a URL: ? and # belong to the glob or the key.
    authority, slash, key = rest.partition("/")
    conn_id, _, bucket = authority.rpartition("@")
    if ":" in conn_id:
        raise InputError(f"{blanked(location)} holds a login. Name a connection: {scheme}://CONN_ID@{bucket}/.")
    return _stored(scheme, conn_id or None, bucket + slash + key)


def _stored(scheme: str, conn_id: str | None, path: str) -> str | StoredFiles:
    if scheme in ("file", "local"):
        return path
    if conn_id:
        # Some providers answer a mistyped id by using whatever credentials the machine has.
        _ = IntegrityHook(conn_id).connection
    try:
        with asking_airflow() as only_here:  # the provider looks the connection up again
            # Airflow caches a store by its alias, and one that a path made elsewhere has the machine's credentials.
            alias = f"integrity-{scheme}-{conn_id}" if only_here and conn_id else None
            return StoredFiles(f"{scheme}://{path}", attach(scheme, conn_id, alias).fs)
    except (AirflowException, ImportError, ValueError) as error:
        advice = f" It needs {_PROVIDERS[scheme]}." if scheme in _PROVIDERS else ""
        raise InputError(f"Cannot reach {scheme}://{path}: {str(error).rstrip('.')}.{advice}") from None
