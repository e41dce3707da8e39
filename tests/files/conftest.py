import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def make(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make
