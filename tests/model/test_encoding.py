import pytest

from airflow_provider_integrity.cli.locations import files_mentioned
from airflow_provider_integrity.model.encoding import detect_encoding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["für\tb\n", "id;¡sí!\r\n0;20° 20°\r\n", "id,v\n0,÷× ¼½¾ ©®™\n", "a\n€,Ã©\n", "1\n"])
def test_short_text_that_is_no_prose_comes_back(text, encoding):
    data = text.encode(encoding)
    assert data.decode(detect_encoding(data, len(data))) == text


@pytest.mark.parametrize("text", ["✓\tb\n", "# charset=cp1252\nkey: é\n"])
def test_valid_utf8_is_never_taken_for_windows_1252(text):
    assert detect_encoding(text.encode(), 2) == "utf-8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_broken_conventions_still_name_their_files(tmp_path, encoding):
    (path := tmp_path / "conventions.yml").write_bytes("d: [{file: données\0.csv}\n".encode(encoding) + b"x")
    assert {file.name for file in files_mentioned(str(path))} == {"données.csv"}
