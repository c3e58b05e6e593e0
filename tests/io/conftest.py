import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, with its line ends untouched, and returns the path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
