"""What Linux's control groups, of version 1 or 2, leave to this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")

# A group that sets no limit lacks the file, or has "max" in it.
_NO_LIMIT = (OSError, ValueError)
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def memory_left() -> float:
    """The bytes that can still be used under the tightest limit, or infinity."""
    left = math.inf
    for group in _groups("memory"):
        for limit, usage, cache_keys in _MEMORY_FILES:
            with suppress(*_NO_LIMIT):
                room = int((group / limit).read_text())
                left = min(left, room)
                used = int((group / usage).read_text()) - _file_cache(group, cache_keys)
                left = min(left, max(room - used, 0))
    return left


def cpu_quota() -> float:
    """How many cores' worth of time the tightest quota allows, or infinity."""
    cores = math.inf
    for group in _groups("cpu"):
        for names in _CPU_FILES:
            with suppress(*_NO_LIMIT):
                texts = " ".join((group / name).read_text() for name in names)
                quota, period = map(int, texts.split())
                if quota > 0:
                    cores = min(cores, quota / period)
    return cores


def _file_cache(group: Path, keys: tuple[str, ...]) -> int:
    """Cached files count as used, but the kernel gives that memory back when it is needed."""
    with suppress(*_NO_LIMIT):
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return sum(int(counts.get(key, 0)) for key in keys)
    return 0


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, whose limits all apply.

    A container may see its own group at the top of the mount, and the rest not at all.
    """
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = _MOUNT / controller if controllers else _MOUNT
            group = PurePosixPath(name.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))
