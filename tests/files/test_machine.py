"""A container's limits, on mock folders, and the cache of compiled programs."""

import math
import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info

from inducement.numerics import container, machine
from inducement.spec.errors import InputError

GB = 10**9


@pytest.fixture
def groups(tmp_path, monkeypatch):
    def make(membership, files):
        for name, content in {"self": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(container, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(container, "_MOUNT", tmp_path)
    monkeypatch.setattr(machine, "_visible_cores", lambda: 64)
    return make


VERSION_2 = {
    "pod/memory.max": 4 * GB,
    "pod/memory.current": 39 * GB // 10,
    "pod/memory.stat": f"anon 5\nactive_file {GB // 10}\ninactive_file {GB // 10}",
    "pod/cpu.max": "250000 100000",
    "pod/job/memory.max": "max",
    "pod/job/memory.current": GB,
    "pod/job/cpu.max": "800000 100000",
}
VERSION_1 = {  # The container sees its own group at the top.
    "memory/memory.limit_in_bytes": 4 * GB,
    "memory/memory.usage_in_bytes": 39 * GB // 10,
    "memory/memory.stat": f"inactive_file 5\ntotal_inactive_file {GB // 5}",
    "cpu/cpu.cfs_quota_us": 125000,
    "cpu/cpu.cfs_period_us": 50000,
}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", VERSION_2),
        ("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/", VERSION_1),
    ],
)
def test_a_containers_use_and_quota_count(groups, membership, files, monkeypatch):
    groups(membership, files)
    assert container.memory_left() == 0.3 * GB and machine.cores() == 3
    machine.require_memory(0.29 * GB, "this", "")
    with pytest.raises(InputError, match=r"0\.5 GB of memory, and 0\.3 GB is free"):
        machine.require_memory(0.5 * GB, "this", "")
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "1"})
    machine.fit_libraries_to_quota()
    assert os.environ == {"OMP_NUM_THREADS": "1", "PJRT_NPROC": "3"}


def test_no_groups_and_no_limits_leave_the_machine_as_it_is(groups):
    assert (container.memory_left(), machine.cores()) == (math.inf, 64)
    unlimited = {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}
    groups("1:cpu:/\n0::/", {"cpu.max": "max 100000", "memory.max": "max", **unlimited})
    assert (container.memory_left(), machine.cores()) == (math.inf, 64)
    groups("0::/", {"cpu.max": "10000 100000"})
    assert machine.cores() == 1


REPAIR = """
import os, pathlib
from inducement.cli.cache import keep_compiled_programs
keep_compiled_programs()
import jax, numpy

def compile_afresh():
    jax.clear_caches()
    assert jax.jit(lambda x: 2 * x)(numpy.ones(3)).tolist() == [2, 2, 2]

compile_afresh()
(entry,) = pathlib.Path(os.environ["INDUCEMENT_CACHE"]).iterdir()
for size in (entry.stat().st_size // 2, 0):
    os.truncate(entry, size)
    compile_afresh()
    repaired = entry.stat()
    assert repaired.st_size > size
    compile_afresh()  # If it were still damaged, it would be written once more.
    assert entry.stat().st_mtime_ns == repaired.st_mtime_ns
"""


def test_a_truncated_program_is_written_again(tmp_path):
    environment = os.environ | {"INDUCEMENT_CACHE": str(tmp_path / "cache")}
    ended = subprocess.run([sys.executable, "-c", REPAIR], env=environment, capture_output=True)
    assert ended.returncode == 0 and b"cache" not in ended.stderr, ended.stderr.decode()


def test_only_old_programs_are_deleted(tmp_path):
    old_programs = [f"jit_f-{'a' * 64}-cache", f"f-{'b' * 64}.program"]
    old_others, new = ["notes.txt", "my-cache", "f.program"], f"jit_f-{'c' * 64}-cache"
    for name in [*old_programs, *old_others]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    (tmp_path / new).touch()
    script = "from inducement.cli.cache import keep_compiled_programs; keep_compiled_programs()"
    environment = os.environ | {"INDUCEMENT_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert {each.name for each in tmp_path.iterdir()} == {*old_others, new}


def test_any_thread_can_hold_blas_to_one_thread():
    def counts_inside():
        with machine.one_blas_thread():
            return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    before = threadpool_info()
    assert counts_inside() == {1}
    assert list(machine.in_threads(lambda _: counts_inside(), range(4), 2)) == [{1}] * 4
    assert threadpool_info() == before
