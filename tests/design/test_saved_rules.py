import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from games import random_game

import inducement
from inducement import InputError, SavedRule, expected_costs
from inducement.files.saved_rules import read_rule, write_rule
from inducement.rules import RandomCommit, Thompson, Window
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.strategies import ForwardLooking, Myopic

FIXTURE = Path(__file__).with_name("format-1.json")


def test_a_file_of_format_1_plays_as_its_numbers_say():
    # Each quantity is a vector of loadings on (1, θ − 1, w1, w2, w3), which are orthonormal.
    one, shock, *noises = np.eye(5)
    theta, memory, costs = one + shock, 0.5 * one, []
    for t, (slope, noise) in enumerate(zip((0, 0.1, 0.2), noises, strict=True)):
        offset = 0.1 * one + 0.4 * memory
        v = (1 + slope) * (theta - offset) / ((1 + slope) ** 2 + 1)
        u = offset + slope * (v + noise)
        costs.append(((theta - u - v) ** 2 + 2 * u**2 + 1.5 * v**2).sum())
        memory = memory + (v + noise - memory) / (t + 2)
    for horizon in (3, 2):
        game = inducement.load("prototype", horizon=horizon).game
        cost = expected_costs(game, SavedRule(path=FIXTURE), Myopic()).principal_cost
        assert cost == pytest.approx(np.mean(costs[:horizon]), rel=1e-12)


@pytest.mark.parametrize("rule", [RandomCommit(hazard=0.3), Thompson(), Window(size=3, every=2)])
def test_saving_keeps_modes_noise_and_memory(rule, tmp_path):
    game, patient = random_game(3, (1, 1, 1, 1), scheme=True), ForwardLooking(discount=0.9)
    write_rule(tabulate(rule.build(game)), tmp_path / "rule.json", {})
    saved = expected_costs(game, SavedRule(path=tmp_path / "rule.json"), patient)
    assert saved[:4] == pytest.approx(expected_costs(game, rule, patient)[:4], rel=1e-10)


def test_a_rule_in_memory_survives_pickling():
    rule = pickle.loads(pickle.dumps(Tabulated.of(read_rule(FIXTURE))))
    assert rule.table.first_memory == [0.5]


@pytest.mark.parametrize(
    ("scenario", "changes", "reason"),
    [
        ("prototype", {"horizon": 4}, "covers a horizon of 3, and the game has a horizon of 4"),
        ("prototype", {"horizon": 3, "history": 1}, "after 1 of history"),
        ("two-tasks", {"horizon": 3}, "another game: its types are theta"),
        (
            "prototype",
            {"horizon": 3, "principal.slope": 0, "agent.cost": "v^2 - 8*u*v - theta*v"},
            "no single minimum",
        ),
    ],
)
def test_a_rule_that_cannot_serve_a_game_is_refused(scenario, changes, reason):
    with pytest.raises(InputError, match=f"format-1.json: .*{reason}"):
        SavedRule(path=FIXTURE).build(inducement.load(scenario, changes).game)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format": 1', '"format": 2', "reads format 1"),
        ("inducement-rule", "other", "not a saved rule"),
        ("]}]\n}", "", "cut short"),
        ("[[0.1, 0.4]]", "[[0.1]]", "modes.1.offset: expected a 1 by 2"),
        ("[[0.1, 0.4]]", "[[0.1, NaN]]", "finite number"),
        ("[[0.1, 0.4]]", '[[0.1, "0.4"]]', "finite number"),
        ("[0.0, 0.1, 0.2]", "[0.0, 0.1]", "2 numbers where 3 are needed"),
        ("[[1.0]]", "[[0.5]]", "sum to 1"),
        ('"slope"', '"slop"', "unknown key"),
        ('"horizon": 3', '"horizon": -3', "horizon: must be at least 1"),
    ],
)
def test_a_damaged_file_is_refused(old, new, reason, tmp_path):
    assert old in FIXTURE.read_text()
    (tmp_path / "rule.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"rule.json: .*{reason}"):
        read_rule(tmp_path / "rule.json")


def test_any_key_of_the_wrong_type_is_refused(tmp_path):
    document = json.loads(FIXTURE.read_text())
    for key in document.keys() - {"about"}:
        for wrong in ([], {}, "x", [[None]]):
            (tmp_path / "rule.json").write_text(json.dumps(document | {key: wrong}))
            with pytest.raises(InputError):
                read_rule(tmp_path / "rule.json")
    with pytest.raises(InputError, match="cannot read this saved rule"):
        read_rule(tmp_path / "missing.json")
