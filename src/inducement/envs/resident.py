"""Running JAX for an environment that may be copied, pickled or forked.

JAX's threads do not survive a fork, so its first computation in a forked process hangs. Gymnasium
forks the workers of an asynchronous vector environment, and there the work goes to a fresh process.
"""

import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from inducement.spec.errors import InducementError

_IMPORTED_IN = os.getpid()


class Resident:
    """`build(*arguments)`, made afresh in each process that uses it and never pickled itself.

    JAX would narrow its pickled arrays to float32, and a user's functions may not pickle at all.
    """

    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = (build, *arguments)
        self._made_in: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, self._recipe

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(the built object, *arguments)`. It must return no JAX array."""
        if self._made_in != os.getpid():
            build, *inputs = self._recipe
            self._made = build(*inputs) if os.getpid() == _IMPORTED_IN else _Helper(self)
            self._made_in = os.getpid()
        if isinstance(self._made, _Helper):
            return self._made.run(function, arguments)
        return function(self._made, *arguments)


class _Helper:
    """A fresh process that holds a copy of a `Resident`. It ends when its pipe closes."""

    def __init__(self, resident: Resident) -> None:
        self._pipe, other_end = Pipe()
        with other_end:
            process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as m; m.serve({other_end.fileno()})"],
                pass_fds=[other_end.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for its owner to handle.
            )
        weakref.finalize(self, _stop, self._pipe, process)
        self._pipe.send_bytes(cloudpickle.dumps(resident))

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send_bytes(cloudpickle.dumps((function, *arguments)))
            result, error = self._pipe.recv()
        except (EOFError, OSError):
            raise InducementError(
                "the process that runs this forked environment has ended. Any error that it "
                "printed is above."
            ) from None
        if error is not None:
            raise error
        return result


def _stop(pipe: Connection, process: subprocess.Popen) -> None:
    pipe.close()
    process.kill()
    process.wait()


def serve(descriptor: int) -> None:
    """Answer a `_Helper`'s requests until it goes away."""
    with Connection(descriptor) as pipe, suppress(EOFError, ConnectionError):
        resident = pipe.recv()
        while True:
            request = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = resident.run(*request), None
            except Exception as error:  # It is raised again in the process that asked.
                answer = None, error
            pipe.send_bytes(cloudpickle.dumps(answer))
