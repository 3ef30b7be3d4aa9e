"""Sweeps on a real Dask cluster of worker processes, on the loopback interface."""

import os
import socket
from concurrent.futures import Future
from pathlib import Path

import dask
import distributed
import pytest

import inducement
from inducement.files.sweeps import Span
from inducement.sweeping.grid import grid_of
from inducement.sweeping.job import SweepJob, stacked
from inducement.sweeping.tasks import completed, perform

SCENARIO = inducement.load(horizon=10)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
        env={
            "JAX_COMPILATION_CACHE_DIR": os.environ["INDUCEMENT_CACHE"],
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        },
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.slow
def test_a_worker_killed_midway_changes_nothing(client, fatal):
    """The workers have not imported the rule's module, so it must also be sent to them."""
    scenario = SCENARIO.set({"principal.rules.mine": {"kind": "fatal"}})
    asked = scenario, {"types.theta.mean": range(12)}
    options = {"rules": "mine", "strategies": "myopic"}
    here = inducement.sweep(*asked, **options).table
    fatal.FUSE.touch()
    assert inducement.sweep(*asked, client=client, **options).table.equals(here)
    assert not fatal.FUSE.exists() and set(here.status) == {"ok"}


def test_batches_are_the_same_on_a_scheduler_as_here(client, cli, always_batch):
    command = ["sweep", "career-concerns", "--strategy", "myopic", "--json"]
    command += ["--vary", "types.talent.mean=1:9:9", "--vary", "principal.discount=0.9,1,1.1"]
    there = cli(*command, "--scheduler", client.scheduler.address).json
    assert not always_batch
    assert there == cli(*command).json
    assert there["failed_points"] == len(always_batch) == 9


@pytest.mark.slow
def test_a_kinked_game_is_the_same_on_a_scheduler_as_here(client):
    quota = Path(__file__).parents[1] / "grid" / "one-sided-quota.toml"
    asked = inducement.load(quota, horizon=2), {"ease": [400, 500, 600]}
    options = {"rules": "slow", "strategies": "patient", "tolerance": 0.5}
    here = inducement.sweep(*asked, **options).table
    assert set(here.method) == {"grid"} and here.principal_cost.is_monotonic_decreasing
    assert inducement.sweep(*asked, client=client, **options).table.equals(here)


def test_an_address_with_no_scheduler_is_bad_input(cli):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        ran = cli("sweep", "--vary", "beta=1,2", "--scheduler", address)
    assert ran.status == 2 and f"{address}: no Dask scheduler answers" in ran.err


def test_a_point_that_kills_every_worker_fails_alone():
    job = SweepJob(SCENARIO, "bayes", "myopic", None, "auto", 2, 0)

    bystanders = {0, 4}  # Each is lost once, with a worker that another task killed.

    class Fragile:
        def count(self):
            return 1

        def submit(self, task):
            future = Future()
            lost = bystanders & set(range(*task.span))
            bystanders.difference_update(lost)
            future.set_result(None if lost or 9 in task.points["beta"] else perform(job, task))
            return future

        def result(self, future):
            return future.result()

    grid = grid_of(SCENARIO, {"beta": range(1, 13)})
    parts = dict(completed(job, grid, [Span(0, 12)], Fragile()))
    table = stacked([parts[span] for span in sorted(parts)])
    assert table["status"].to_pylist() == ["ok"] * 8 + ["failed"] + ["ok"] * 3
