import pytest

from inducement.files.logs import read_log


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a log with the signal y and the action u."""

    def read(content, name="log.csv", signals=("y",), actions=("u",), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, signals=signals, actions=actions, **options)

    return read
