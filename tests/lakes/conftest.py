import pytest

from airflow_provider_integrity.sources.lakes.rows import LakeRows


@pytest.fixture(params=["in place", "streamed"])
def either_reader(request, monkeypatch):
    """A plain table on disk is read in place. This runs the test on the stream that other tables take, too."""
    if request.param == "streamed":
        monkeypatch.setattr(LakeRows, "_in_place", lambda *_: None)
    return request.param
