"""Programs that are kept on disk, so that a later process need not trace them."""

import jax
import numpy as np
import pytest

from inducement.numerics import programs
from inducement.numerics.arrays import pytree
from inducement.numerics.internals.switch import internals_are_on
from inducement.numerics.programs import Packed, compiled

pytestmark = pytest.mark.skipif(not internals_are_on(), reason="saving is switched off")


@pytree
class UsersOwn:
    factor: float


@pytest.fixture
def folder(tmp_path):
    before = jax.config.jax_compilation_cache_dir
    jax.jit(lambda x: -x)(1.0)  # JAX's own cache stays in the folder that it first used.
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield tmp_path
    jax.config.update("jax_compilation_cache_dir", before)


def traces_in_later_processes(monkeypatch, inputs, between=lambda: None):
    traces = []

    @compiled()
    def scaled(given, x):
        traces.append(1)
        return jax.tree.leaves(given.opened())[0] * x

    for each in inputs:
        monkeypatch.setattr(programs, "_programs", {})
        wanted = jax.tree.leaves(each)[0] * np.arange(3.0)
        assert scaled(Packed.of(each), np.arange(3.0)) == pytest.approx(wanted)
        between()
    return len(traces)


def test_a_program_is_traced_once_for_each_structure(folder, monkeypatch):
    assert traces_in_later_processes(monkeypatch, [(2.0,), (3.0,), {"a": 4.0}, {"a": 5.0}]) == 2


def test_a_damaged_file_is_made_again(folder, monkeypatch):
    def damage():
        (path,) = folder.glob("*.program")
        path.write_bytes(path.read_bytes()[:-50])

    assert traces_in_later_processes(monkeypatch, [(2.0,), (3.0,)], damage) == 2


def test_a_users_own_code_is_never_saved(folder, monkeypatch):
    assert traces_in_later_processes(monkeypatch, [UsersOwn(2.0), UsersOwn(3.0)]) == 2
    assert not list(folder.glob("*.program"))
