import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inducement
from inducement.files.sweeps import Span, spans_left
from inducement.sweeping.grid import grid_of, point_at

SCENARIO = inducement.load("prototype", {"principal.rules.etc.explore": 5})


def axis(name, given):
    return grid_of(SCENARIO, {name: given}).axes[0]


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("0.1:0.5:5", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("0.3:-0.1:5", [0.3, 0.2, 0.1, 0, -0.1]),
        ("0.01:100:5:log", [0.01, 0.1, 1, 10, 100]),
        ("-1:-100:3:LOG", [-1, -10, -100]),
        ("1/2 : sqrt(4) : 2", [0.5, 2]),
        ("3, 1,2,1", [3, 1, 2]),
        ("[1, 2]", [1, 2]),
        ("max(1, 2), sqrt(3)-1", [2, 3**0.5 - 1]),
        (1.5, [1.5]),
        (range(3), [0, 1, 2]),
        ({10, 9}, [9, 10]),
        (np.array([2, 1, 2]), [2, 1]),
        (np.array([0.5, 0.25], np.float32), [0.5, 0.25]),
    ],
)
def test_values_are_read_as_written(given, values):
    assert axis("beta", given).values.tolist() == values


def test_text_and_lists_are_values_too():
    assert axis("principal.slope", "ideal, 0.5, 1/beta").values.tolist() == ["ideal", 0.5, "1/beta"]
    grid = grid_of(
        inducement.load("shared-savings"), {"principal.rules.three_years.weights": "[1],[0.5, 0.5]"}
    )
    assert grid.axes[0].values.tolist() == [[1], [0.5, 0.5]]


@pytest.mark.parametrize("name", ["horizon", "history", "principal.rules.etc.explore"])
def test_a_range_of_counts_is_rounded_and_splits_shapes(name):
    found = axis(name, "1:10:7:log")
    assert found.values.tolist() == [1, 2, 3, 5, 7, 10]
    assert found.values.dtype == np.int64 and not found.batched


def test_a_parameter_is_a_count_if_a_count_uses_it():
    assert not grid_of(SCENARIO.set(horizon="2*beta"), {"beta": "1:9:4"}).axes[0].batched
    assert axis("beta", "1,2,3").batched
    assert axis("agent.strategies.patient.discount", "0:1.5:4").values.tolist() == [0, 0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({}, "say what to vary"),
        ({"bta": "1,2"}, "Did you mean 'beta'"),
        ({"types.theta.men": "1,2"}, "Did you mean 'mean'"),
        ({"principal.rules.byes.every": "1,2"}, "Did you mean 'bayes'"),
        ({"beta": "1,2", "parameters.beta": "3"}, "the same setting"),
        ({"beta": "0:1:0.1"}, "how many points"),
        ({"beta": "0:1"}, "START:STOP:COUNT"),
        ({"beta": "0:1:5:log"}, "cross zero"),
        ({"beta": "1,,2"}, "missing"),
        ({"beta": "max(1,2"}, "brackets"),
        ({"beta": []}, "no values"),
        ({"beta": np.array([1, np.nan])}, "not a real number"),
        ({"beta": [None]}, "expected a number"),
        ({"beta": "0:1:1e9"}, "1,000,000"),
        ({"beta": "1:2:20000", "types.theta.sd": "1:2:20000"}, "limit is 100,000,000"),
    ],
)
def test_a_bad_grid_is_refused_with_the_remedy(vary, words):
    with pytest.raises(inducement.InputError, match=words):
        grid_of(SCENARIO, vary)


@given(st.permutations(["beta", "horizon", "types.theta.sd", "history"]), st.randoms())
def test_the_work_covers_the_table_with_each_shape_together(names, random):
    vary = {name: list(range(1, random.randint(2, 4))) for name in names}
    grid = grid_of(SCENARIO, vary)
    work = [point_at(grid.points(0, grid.size), i) for i in range(grid.size)]
    places = grid.place_in_work(np.unravel_index(np.arange(grid.size), grid.lengths))
    expected = list(itertools.product(*vary.values()))
    assert [tuple(work[i][name] for name in names) for i in places] == expected
    runs = itertools.groupby(work, lambda point: (point["horizon"], point["history"]))
    assert {len(list(run)) for _, run in runs} == {grid.points_per_shape}


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(1, 5))))
def test_what_is_left_is_what_is_not_done(pairs):
    done = [Span(start, start + length) for start, length in pairs]
    left = [i for span in spans_left(done, 30) for i in range(*span)]
    assert left == sorted(set(range(30)) - {i for span in done for i in range(*span)})
