import warnings
from pathlib import Path

import pytest

from inducement.files.logs import read_log


@pytest.fixture(autouse=True)
def _no_deprecated_calls():
    """Newer NumPy warns of date arithmetic that has no unit."""
    with warnings.catch_warnings():
        for category in (DeprecationWarning, FutureWarning):
            warnings.filterwarnings("error", category=category, module=r"inducement\.files\.logs")
        yield


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a log with the signal y and the action u."""

    def read(content, name="log.csv", signals=("y",), actions=("u",), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, signals=signals, actions=actions, **options)

    return read


@pytest.fixture
def files():
    """The folder of sample logs and their scenarios."""
    return Path(__file__).parent / "files"


@pytest.fixture
def listed():
    """A log's first signal, by agent and round label."""

    def listed(log):
        keys = zip(log.agent_ids[log.agents], map(log.round_label, log.rounds), strict=True)
        return dict(zip(keys, log.signals[:, 0].tolist(), strict=True))

    return listed
