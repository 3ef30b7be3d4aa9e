"""Loading a scenario with overrides, and saving it."""

import json
import os
import random
import stat
import tomllib
from pathlib import Path

import pytest

import inducement
from inducement.files.builtin import example_text
from inducement.files.toml_text import plain

PROTOTYPE = tomllib.loads(example_text("prototype"))
CHANGES = [
    ("principal.rules.added", {"kind": "window", "size": 3, "of": {"theta": "y"}}),
    ("principal.rules", {"z": {"kind": "bayes"}, "fixed": {"kind": "fixed"}}),
    ("principal.rules", dict(reversed(PROTOTYPE["principal"]["rules"].items()))),
    ("agent.strategies.fitted", {"kind": "forward-looking", "discount": 0.5}),
    ("agent.outside_cost", 3),
    ("types.theta.drift_sd", 0.1),
    ("types.theta", {"mean": 2, "sd": 3}),
    ("parameters", {"beta": 1, "β": 2}),
    ("outcomes", {"work": "v", "all": "u + v"}),
    ("plausible.u", {"min": 0}),
    ("history", 2),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_layout(document, draw):
    """The document as TOML, with each table under a heading, on one line or as dotted keys."""

    def inline(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {inline(each)}" for key, each in value.items()) + "}"
        return json.dumps(value)

    def pairs(key, value):
        if isinstance(value, dict) and draw.random() < 0.6:
            return [line for name, each in value.items() for line in pairs(f"{key}.{name}", each)]
        return [f"{key} = {inline(value)}  # Note {draw.getrandbits(32)}."]

    def section(table, prefix):
        headed = [key for key in table if isinstance(table[key], dict) and draw.random() < 0.4]
        lines = [line for key in table if key not in headed for line in pairs(key, table[key])]
        draw.shuffle(lines)
        for key in headed:
            lines += [f"[{prefix}{key}]", *section(table[key], f"{prefix}{key}.")]
        return lines

    return "\n".join(["# The title.", *section(document, "")]) + draw.choice(["", "\n"])


def order(scenario):
    document = scenario.document
    tables = document["principal"]["rules"], document["agent"]["strategies"]
    return [list(table) for table in (*tables, document.get("outcomes", ()))]


def test_any_layout_saves_as_the_same_scenario():
    draw = random.Random(0)
    for _ in range(60):
        document = plain(PROTOTYPE)
        if draw.random() < 0.3:
            del document["principal"]["rules"], document["agent"]["strategies"]
        Path("s.toml").write_text(random_layout(document, draw))
        changed = inducement.load("s.toml", dict(draw.sample(CHANGES, 3)))
        changed.save("s.toml")
        saved = inducement.load("s.toml")
        assert (saved.document, order(saved)) == (changed.document, order(changed)), changed.text
        assert saved.text.startswith("# The title.")


def test_a_rule_added_to_dotted_keys_keeps_the_layout():
    text = """horizon = 5  # Short.
principal.actions = ["u"]
principal.cost = "(theta - u - v)^2 + u^2"
agent.actions = ["v"]
agent.cost = "(theta - u - v)^2 + v^2"
types.theta = { mean = 1, sd = 1 }
signals.y = { value = "v", noise_sd = 1 }
"""
    Path("s.toml").write_text(text)
    inducement.load("s.toml", {"principal.rules.mine": {"kind": "bayes"}}).save("t.toml")
    saved = inducement.load("t.toml")
    assert "mine" in saved.document["principal"]["rules"]
    assert set(text.splitlines()) < set(saved.text.splitlines())


def test_a_scenario_goes_back_to_its_own_file_unless_that_has_changed():
    Path("s.toml").write_text(example_text("prototype"))
    scenario = inducement.load("s.toml")
    for beta in (2, 3):
        scenario.set(beta=beta).save("s.toml")
    with pytest.raises(inducement.InputError, match="was saved by"):
        inducement.load("two-tasks").save("s.toml")
    assert inducement.load("s.toml").parameters == {"beta": 3}
    Path("s.toml").write_text(f"# A later thought.\n{scenario.text}")
    with pytest.raises(inducement.InputError, match="changed since"):
        scenario.save("s.toml")
    scenario.save("s.toml", force=True)
    assert Path("s.toml").read_text() == scenario.text


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_through_a_link_keeps_it_the_mode_and_the_paths():
    Path("store").mkdir()
    Path("store/s.toml").write_text(example_text("prototype"))
    Path("store/s.toml").chmod(0o600)
    Path("s.toml").symlink_to("store/s.toml")
    Path("latest.json").symlink_to("first.json")
    listed = {"principal.rules.mine": {"kind": "saved", "path": "latest.json"}}
    scenario = inducement.load("s.toml", listed)
    scenario.save("s.toml")
    scenario.save("deeper/s.toml")
    assert Path("s.toml").is_symlink() and stat.S_IMODE(Path("s.toml").stat().st_mode) == 0o600
    assert 'path = "latest.json"' in Path("store/s.toml").read_text()
    assert 'path = "../latest.json"' in Path("deeper/s.toml").read_text()


def test_a_rule_given_as_an_object_keeps_its_file():
    rules = {"mine": inducement.SavedRule(path="rule.json")}
    inducement.load("prototype", {"principal.rules": rules}).save("deeper/s.toml")
    assert inducement.load("deeper/s.toml").rules["mine"].path.resolve() == Path.cwd() / "rule.json"


def test_arguments_may_be_given_by_keyword():
    changes = {"types.theta.sd": 2}
    expected = inducement.load("prototype", changes, beta=1).document
    assert expected["types"]["theta"]["sd"] == 2
    assert inducement.load(overrides=changes, beta=1).document == expected
    assert inducement.load(source="prototype", overrides=changes, beta=1).document == expected
    assert inducement.load(overrides=None).set(overrides=changes, beta=1).document == expected
    assert inducement.load(source="two-tasks").name == "two-tasks"


def test_a_parameter_may_share_an_arguments_name():
    names = {"beta": 1, "source": 1, "overrides": 1, "self": 1}
    inducement.load(parameters=names).save("s.toml")
    changes = {"source": 2, "overrides": 3, "self": 4}
    for scenario in (
        inducement.load("s.toml", **changes),
        inducement.load("s.toml").set(**changes),
        inducement.load(source="s.toml", overrides=changes),
    ):
        assert scenario.parameters == names | changes
