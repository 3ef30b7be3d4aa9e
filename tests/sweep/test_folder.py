"""Stopping and resuming."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import inducement
from inducement.files.sweeps import SweepFolder
from inducement.sweeping import table as assembly

SCENARIO = inducement.load(horizon=10)
QUICK = {"rules": "bayes", "strategies": "myopic"}
FORMAT_1 = Path(__file__).parent / "format-1"

KILLED = """
import sys, inducement, fatal
inducement.sweep(inducement.load(horizon=10), {"types.theta.mean": range(12)}, threads=1,
                 rules=fatal.Fatal(), strategies="myopic", out=sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_sweep_resumes_where_it_stopped(fatal, tmp_path, always_batch, capsys):
    out, vary = tmp_path / "out", {"types.theta.mean": range(12)}
    fatal.FUSE.touch()
    cache = {"JAX_COMPILATION_CACHE_DIR": os.environ["INDUCEMENT_CACHE"]}
    ended = subprocess.run(
        [sys.executable, "-c", KILLED, out], cwd=tmp_path, env=os.environ | cache
    )
    assert ended.returncode == -signal.SIGKILL
    with pytest.raises(inducement.InputError, match="unfinished"):
        inducement.Sweep.open(out)
    done = {i for span in SweepFolder(out).parts for i in range(*span)}
    assert done and 9 not in done

    options = {"rules": fatal.Fatal(), "strategies": "myopic"}
    resumed = inducement.sweep(SCENARIO, vary, out=out, **options)
    assert sorted(p["types.theta.mean"] for p in always_batch) == sorted(set(range(12)) - done)
    assert f"Resuming: {len(done)} of 12" in capsys.readouterr().err
    assert resumed.table.equals(inducement.sweep(SCENARIO, vary, **options).table)
    assert pd.read_parquet(out / "results.parquet").equals(resumed.table)
    assert not (out / "parts").exists()


def resume_format_1(out):
    vary = {"beta": "0.5:2:4", "horizon": "5,10"}
    return inducement.sweep(FORMAT_1 / "scenario.toml", vary, out=out)


def test_a_finished_folder_of_format_1_opens_and_needs_no_work(tmp_path, always_batch):
    opened = inducement.Sweep.open(FORMAT_1 / "finished")
    assert len(opened.table) == 16 and "8 points" in repr(opened)
    out = shutil.copytree(FORMAT_1 / "finished", tmp_path / "out")
    assert resume_format_1(out).table.equals(opened.table) and not always_batch


@pytest.mark.parametrize("damaged", [False, True])
def test_an_unfinished_folder_of_format_1_resumes(tmp_path, always_batch, monkeypatch, damaged):
    monkeypatch.setattr(assembly, "ROWS_AT_ONCE", 6)
    out = shutil.copytree(FORMAT_1 / "unfinished", tmp_path / "out")
    if damaged:
        part = out / "parts" / "3-6.parquet"
        part.write_bytes(part.read_bytes()[:-50])
        (out / "results.parquet").write_bytes(b"")
    resumed, expected = (
        resume_format_1(out).table,
        inducement.Sweep.open(FORMAT_1 / "finished").table,
    )
    pd.testing.assert_frame_equal(resumed[expected.columns], expected, rtol=1e-9, atol=1e-12)
    assert len(always_batch) == (7 if damaged else 4)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"vary": {"beta": [1, 3]}}, "grid"),
        ({"scenario": SCENARIO.set({"types.theta.sd": 2})}, "scenario"),
        ({"rules": "etc"}, "rules"),
        ({"strategies": {"myopic": inducement.strategies.Mimic()}}, "strategies"),
        ({"given_type": {"theta": 1}}, "type"),
        ({"seed": 1}, "seed"),
    ],
)
def test_another_sweeps_folder_is_refused_and_left_alone(tmp_path, change, word):
    asked = {"scenario": SCENARIO, "vary": {"beta": [1, 2]}, "out": tmp_path, **QUICK}
    inducement.sweep(**asked)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(inducement.InputError, match=f"different sweep, with another .*{word}"):
        inducement.sweep(**asked | change)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_folder_that_cannot_be_trusted_is_refused(tmp_path):
    def refused(words):
        with pytest.raises(inducement.InputError, match=words):
            inducement.sweep(SCENARIO, {"beta": [1]}, out=tmp_path, **QUICK)

    (tmp_path / "parts").mkdir()
    refused("no sweep.json beside it")
    (tmp_path / "sweep.json").write_text(json.dumps({"format": 2}))
    refused("reads format 1, not 2")
    (tmp_path / "sweep.json").write_text("[")
    refused("damaged")
    (tmp_path / "sweep.json").unlink()
    (tmp_path / "parts").rmdir()
    with SweepFolder(tmp_path).claimed({}):
        refused("another sweep is running")
