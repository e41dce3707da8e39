"""The address and login of an fsspec file system, as `deltalake` takes them. It has store clients of its own.

It is always told how to log in. Left to itself, it would use whatever credentials the machine has.
"""

import json
import os
from typing import Any
from urllib.parse import quote

from ...model.errors import InputError
from ...model.locations import StoredFiles
from ...storage.files import label, protocols

_AZURE_LOGINS = (("account_key",), ("sas_token",), ("client_id", "client_secret", "tenant_id"))


def store_access(files: StoredFiles) -> tuple[str, dict[str, str]]:
    """The table's URI, and its `storage_options`."""
    system = files.filesystem
    for scheme, login in {"s3": _s3, "gs": _google, "abfs": _azure}.items():
        if scheme in protocols(system) and (options := login(system, path := system._strip_protocol(files.url))):
            return f"{scheme}://{quote(path)}", options
    raise InputError(
        f"{label(files)} is a Delta table, and deltalake cannot take over this store's login. Give a connection with a"
        " key, pass a DeltaTable from Python, or read it through Trino or Spark."
    )


def _s3(system: Any, path: str) -> dict[str, str]:
    from botocore import UNSIGNED
    from fsspec.asyn import sync

    client = system.s3
    bucket, _, log = f"{path.rstrip('/')}/_delta_log/".partition("/")
    # It follows no redirect to the bucket's own region, which a listing tells.
    headers = system.call_s3("list_objects_v2", Bucket=bucket, Prefix=log, MaxKeys=1)["ResponseMetadata"]["HTTPHeaders"]
    region, endpoint = headers.get("x-amz-bucket-region", client.meta.region_name), client.meta.endpoint_url
    options = {"aws_region": region if region not in (None, "aws-global") else "us-east-1"}
    if system.endpoint_url or system.client_kwargs.get("endpoint_url") or ".amazonaws.com" not in endpoint:
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": str(endpoint.startswith("http:")).lower()}
    if system.req_kw.get("RequestPayer"):
        options["aws_request_payer"] = "true"
    credentials = client._get_credentials()
    if credentials is None or client.meta.config.signature_version is UNSIGNED:
        return options | {"aws_skip_signature": "true"}
    frozen = sync(system.loop, credentials.get_frozen_credentials)
    options |= {"aws_access_key_id": frozen.access_key, "aws_secret_access_key": frozen.secret_key}
    if frozen.token or "AWS_SESSION_TOKEN" in os.environ:  # it would send the machine's token with this key
        options["aws_session_token"] = frozen.token or ""
    return options


def _google(system: Any, _path: str) -> dict[str, str] | None:
    """It takes a service account's key, and no token."""
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    from google.oauth2.service_account import Credentials

    if system.credentials.method == "anon":
        return {"google_skip_signature": "true"}
    account = system.credentials.credentials
    if not isinstance(account, Credentials):
        return None
    signer = getattr(account.signer, "_impl", account.signer)  # newer releases wrap it
    pem = signer._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    key = {"client_email": account.service_account_email, "private_key_id": account.signer.key_id, "private_key": pem}
    return {"google_service_account_key": json.dumps(key)}


def _azure(system: Any, _path: str) -> dict[str, str] | None:
    for login in _AZURE_LOGINS:
        options = {f"azure_storage_{name}": getattr(system, name) for name in ("account_name", *login)}
        if all(options.values()):
            return options
    return None
