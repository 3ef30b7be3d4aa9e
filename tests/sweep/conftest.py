import importlib.util
import sys
import textwrap

import pytest

import inducement
from inducement.spec import kinds
from inducement.sweeping import batch
from inducement.sweeping.job import SweepJob


@pytest.fixture
def always_batch(monkeypatch):
    """Batch even a small grid. The list gathers the points that were audited singly after all."""
    singles, rows_at = [], SweepJob.rows_at

    def noted(job, point, threads):
        singles.append(point)
        return rows_at(job, point, threads)

    monkeypatch.setattr(batch, "_LEAST_EFFORT", 0)
    monkeypatch.setattr(batch, "_OPERATIONS_BY_WORK", {1: 3000})
    monkeypatch.setattr(batch, "_LANES", (16, 16))
    monkeypatch.setattr(SweepJob, "rows_at", noted)
    return singles


@pytest.fixture
def fatal(tmp_path, monkeypatch):
    """A module with a rule that kills its process at one point, once, if `fatal.FUSE` exists."""
    path = tmp_path / "fatal.py"
    path.write_text(
        textwrap.dedent(f"""
        import os, pathlib, signal
        import inducement

        FUSE = pathlib.Path({str(tmp_path / "fuse")!r})

        class Fatal(inducement.Rule, kind="fatal"):
            def build(self, game):
                if game.prior.mean[0] == 9 and FUSE.exists():
                    FUSE.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                return inducement.rules.Bayes().build(game)
        """)
    )
    spec = importlib.util.spec_from_file_location("fatal", path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "fatal", module)
    monkeypatch.setitem(kinds.RULES, "fatal", kinds.Kind("fatal", inducement.Rule))  # Undone later.
    spec.loader.exec_module(module)
    return module
