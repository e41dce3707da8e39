"""Lake tables in an object store, read with the side's own login."""

import json
from types import SimpleNamespace

import pytest
import s3fs
import yaml
from deltalake import write_deltalake
from fsspec.implementations.memory import MemoryFileSystem

from airflow_provider_integrity import StoredFiles, audit, infer, reconcile
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.sources.lakes.delta_stores import store_access
from tests.lakes.test_gates import SOUND
from tests.support.files import read
from tests.support.lakes import FORMATS, edited_metadata, iceberg_table, ids, overheard, stored_table


def login(s3, **options):
    return s3fs.S3FileSystem(endpoint_url=s3.endpoint, skip_instance_cache=True, **options)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_is_read_with_its_own_login_and_not_the_machines(s3, tmp_path, monkeypatch, kind):
    url = stored_table(kind, s3, tmp_path, SOUND)
    assert audit(yaml.safe_load(infer(StoredFiles(url, s3.filesystem)))).dimensions[0].rows == 3
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-machines")
    logins = [({"key": "own", "secret": "s", "token": "own-token"}, ("own", "own-token"))]
    logins += [({"key": "own", "secret": "s"}, ("own", None)), ({"anon": True}, (None, None))]
    heard = overheard(monkeypatch, anonymous=True)
    for options, expected in logins:
        heard.clear()
        side = StoredFiles(url, login(s3, **options))
        assert reconcile(SOUND, side, {"where": "id = 1", "target_read": {"as_of": "2999-01-01"}}).passed
        assert set(heard) == {expected}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_refusal_that_quotes_the_token_is_blanked(s3, tmp_path, monkeypatch, kind):
    side = StoredFiles(stored_table(kind, s3, tmp_path, ids(1)), login(s3, key="own", secret="s", token="hunter2"))
    overheard(monkeypatch, refuse=".parquet")
    with pytest.raises(InputError, match="access is denied") as refusal:
        reconcile(ids(1), side)
    assert "hunter2" not in str(refusal.value)


def test_a_metadata_file_does_not_send_the_reader_to_another_store(tmp_path):
    metadata = edited_metadata(iceberg_table(tmp_path, ids(1)), lambda held: held.update(location="memory://lake/t"))
    with pytest.raises(InputError, match="keeps its files at memory://lake/t"):
        read(metadata)


def test_a_store_that_deltalake_cannot_log_in_to_is_named(tmp_path):
    write_deltalake(tmp_path, ids(1))
    (memory := MemoryFileSystem()).put(str(tmp_path), f"/{tmp_path.name}", recursive=True)
    with pytest.raises(InputError, match="cannot take over this store's login"):
        read(StoredFiles(f"memory://{tmp_path.name}", memory))
    memory.rm(f"/{tmp_path.name}", recursive=True)


def stand_in(scheme, **attributes):
    """The attributes of a file system that has no emulator here."""
    system = SimpleNamespace(protocol=(scheme,), _strip_protocol=lambda url: url.partition("://")[2], **attributes)
    return StoredFiles(f"{scheme}://lake/a b", system)


def test_googles_and_azures_logins_are_handed_over():
    from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    from google.oauth2.service_account import Credentials

    pem = generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    key = {"client_email": "a@example.invalid", "private_key_id": "1", "private_key": pem}
    account = Credentials.from_service_account_info({**key, "token_uri": "unused"})
    uri, options = store_access(stand_in("gs", credentials=SimpleNamespace(method="token", credentials=account)))
    assert (uri, json.loads(options["google_service_account_key"])) == ("gs://lake/a%20b", key)
    azure = stand_in("abfs", account_name="a", account_key=None, sas_token="sig=x")
    assert store_access(azure)[1] == {"azure_storage_account_name": "a", "azure_storage_sas_token": "sig=x"}
