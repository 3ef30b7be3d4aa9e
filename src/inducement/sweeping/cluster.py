"""Running a sweep's tasks on Dask's workers."""

import functools
import json
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any, NamedTuple

from inducement.files.plugins import import_source
from inducement.spec import kinds
from inducement.spec.errors import InducementError, InputError, import_extra
from inducement.spec.version import __version__
from inducement.sweeping.grid import SweepGrid
from inducement.sweeping.job import SweepJob, file_digest, own_classes
from inducement.sweeping.tasks import Done, Task, perform

_PROCESS = uuid.uuid4().hex
_CATALOGUES = (kinds.RULES, kinds.STRATEGIES)
_opening = threading.Lock()


class _Parcel(NamedTuple):
    """A job, with the user's own modules, so that workers need no copy and use no stale one."""

    sender: str
    version: str
    modules: tuple[tuple[str, str, bytes], ...]
    """The name, file and source of each."""
    contents: bytes


class Cluster:
    """A Dask client, or one opened for a scheduler's address."""

    def __init__(
        self, job: SweepJob, grid: SweepGrid, client: Any, say: Callable[[str], None]
    ) -> None:
        self._say = say
        self._distributed = import_extra("distributed", "cluster", "A sweep on a cluster")
        self._parcel, self._is_ours = _packed(job, grid), isinstance(client, str)
        if self._is_ours:
            try:
                client = self._distributed.Client(client, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{client}: no Dask scheduler answers here ({error}). Give the address that "
                    "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
                ) from None
        elif not isinstance(client, self._distributed.Client):
            raise InputError(f"client: expected a Dask client or an address, not {client!r}.")
        self._client, self._executor = client, client.get_executor(pure=False)
        self._counted_at, self._count = -float("inf"), -1

    def count(self) -> int:
        if time.monotonic() > self._counted_at + 2:  # Workers come and go.
            before, self._counted_at = self._count, time.monotonic()
            try:
                self._count = sum(self._client.nthreads().values())
            except Exception as error:
                raise _stopped(error) from error
            if before and not self._count:
                self._say("The cluster has no workers. Waiting for one to join.")
        return max(self._count, 1)

    def submit(self, task: Task) -> Future[Done]:
        try:
            return self._executor.submit(_perform, self._parcel, task)
        except Exception as error:
            raise _stopped(error) from error

    def result(self, future: Future[Done]) -> Done | None:
        try:
            return future.result()
        except self._distributed.KilledWorker:
            return None
        except InducementError:
            raise
        except (Exception, CancelledError) as error:
            raise _stopped(error) from error

    def close(self) -> None:
        if self._is_ours:
            self._client.close()
        elif self._client.status == "running":
            self._executor.shutdown(wait=False)


def _stopped(error: BaseException) -> InducementError:
    return InducementError(
        f"the cluster stopped the sweep ({type(error).__name__}: {error}). Check that the "
        "scheduler is up, and that it and the workers can import Inducement and all that your "
        "rules import. Then run the sweep again; with a folder, it resumes."
    )


def _packed(job: SweepJob, grid: SweepGrid) -> _Parcel:
    import cloudpickle

    texts = [job.description, [axis.values.tolist() for axis in grid.axes if not axis.is_numeric]]
    named = kinds.spelled(json.dumps(texts, ensure_ascii=False))
    own_kinds = [
        {name: kind for name, kind in each.items() if not kind.is_built_in and f'"{name}"' in named}
        for each in _CATALOGUES
    ]
    classes = own_classes(job.case) + [kind.settings for x in own_kinds for kind in x.values()]
    modules = []
    for name in dict.fromkeys(each.__module__ for each in classes):
        file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        # A script's classes are pickled whole, and a package is installed on the workers.
        is_lone_file = "." not in name and file.suffix == ".py" and file.stem != "__init__"
        if is_lone_file and name != "__main__":
            modules.append((name, str(file), file.read_bytes()))
    contents = cloudpickle.dumps((job, job.files, own_kinds))
    return _Parcel(_PROCESS, __version__, tuple(modules), contents)


def _perform(parcel: _Parcel, task: Task) -> Done:
    with _opening:
        job = _opened(parcel)
    return perform(job, task)


@functools.lru_cache(maxsize=1)
def _opened(parcel: _Parcel) -> SweepJob:
    if parcel.version != __version__:
        raise InputError(
            f"a worker has Inducement {__version__}, and the sweep was started with "
            f"{parcel.version}. Install the same version everywhere."
        )
    for name, file, source in parcel.modules if parcel.sender != _PROCESS else ():
        import_source(name, Path(file), source)
    job, files, own_kinds = pickle.loads(parcel.contents)
    for catalogue, own in zip(_CATALOGUES, own_kinds, strict=True):
        catalogue.update(own)
    for path, digest in files.items():
        if not path.is_file() or file_digest(path) != digest:
            raise InputError(f"{path}: a worker lacks this file, or has another. Copy it there.")
    return job
