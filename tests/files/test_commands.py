"""No command, and no function that stands for one, destroys a file or ignores an option."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer

import inducement
from inducement.cli.main import app
from inducement.files.ledger import LEDGER
from inducement.files.result_names import is_result_name
from inducement.report import result as results

HERE = Path(__file__).parent
SMALL = ("--set", "horizon=10")
PAIRING = ("--rule", "bayes", "--strategy", "myopic")
SWEEP = ("sweep", *SMALL, *PAIRING, "--vary")
DESIGN = ("--against", "patient", "--no-tune", "--no-floors", "--set", "horizon=12")
COMMANDS = {
    "audit": ("audit", *SMALL, *PAIRING),
    "solve": ("solve",),
    "design": ("design", *DESIGN),
    "fit": ("fit", "clinics.toml", "clinics.csv", "--fix", "types.need.drift_sd"),
    "next": ("next", "clinics.toml", "clinics.csv"),
    "sweep": (*SWEEP, "beta=1,2"),
    "paper": ("paper",),
}


@pytest.fixture(autouse=True)
def _clinics_and_no_drawing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("clinics.toml", "clinics.csv"):
        shutil.copy(HERE / name, tmp_path)
    monkeypatch.setattr(results, "render_figure", lambda _, kinds: dict.fromkeys(kinds, b"image"))


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal(cli, *arguments):
    """The message of a command that must refuse, say nothing else, and change nothing."""
    before = snapshot()
    ran = cli(*arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1), ran.err
    assert snapshot() == before
    return ran.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("audit clinics.toml --method simulate --runs 5 --log clinics.csv", "no record"),
        ("design prototype --set horizon=20 --save clinics.csv", "no record"),
        ("next clinics.toml o/contracts.csv --out o", "overwrite the log"),
        ("next clinics.toml clinics.csv --out o", "no record"),
        ("next clinics.toml clinics.csv --save o/../clinics.csv", "overwrite the log"),
        ("next clinics.toml clinics.csv --save p/contracts.csv --out p", "need this name too"),
        ("fit clinics.toml clinics.csv --save clinics.toml", "overwrite the scenario"),
        ("fit clinics.toml clinics.csv --import mine.py --save mine.py", "module that it imports"),
        ("audit clinics.toml --method simulate --log log.txt", "cannot tell the table's format"),
        ("new prototype clinics.toml", "no record"),
    ],
)
def test_files_are_kept(cli, arguments, words, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    Path("o").mkdir()
    shutil.copy("clinics.csv", "o/contracts.csv")
    Path("o/report.html").write_text("mine")
    Path("mine.py").write_text("")
    assert words in refusal(cli, *arguments.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_checks_before_it_works(cli, command, monkeypatch):
    monkeypatch.setitem(sys.modules, f"inducement.analysis.{command}.run", None)
    Path("report.html").write_text("mine")
    assert "report.html: this already" in refusal(cli, *COMMANDS[command], "--out", ".")
    assert "cannot write" in refusal(cli, *COMMANDS[command], "--out", "clinics.csv/o", "--force")


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "paper"])
def test_force_replaces_and_the_same_command_then_works_again(cli, command):
    Path("o").mkdir()
    Path("o/report.html").write_text("mine")
    for extra in (["--force"], []):
        ran = cli(*COMMANDS[command], "--out", "o", *extra)
        assert ran.status == 0, ran.err
    assert "Inducement" in Path("o/report.html").read_text(encoding="utf-8")
    unforeseen = {p.name for p in Path("o").iterdir() if not is_result_name(command, p.name)}
    assert unforeseen <= {LEDGER, ".sweep.lock", "sweep.json", "results.parquet"}


def test_a_sweep_is_kept_whole_until_it_is_replaced_whole(cli):
    assert cli(*SWEEP, "beta=1,2", "--out", "o", "--csv").status == 0
    assert "results of `sweep`" in refusal(cli, *COMMANDS["next"], "--out", "o")
    assert "`sweep --out`" in refusal(cli, *COMMANDS["next"], "--save", "o/results.parquet")
    assert "different sweep" in refusal(cli, *SWEEP, "beta=3", "--out", "o")
    assert cli(*SWEEP, "beta=3", "--out", "o", "--force").status == 0
    assert inducement.Sweep.open("o").table["beta"].tolist() == [3]
    assert not Path("o/results.csv").exists()


def test_a_sweep_keeps_the_users_work_in_its_folder(cli):
    scenario, quick = inducement.load(horizon=10), {"rules": "bayes", "strategies": "myopic"}
    swept = inducement.sweep(scenario, {"beta": [1, 2]}, out="o", **quick)
    assert "results of `sweep`" in refusal(cli, "solve", "--out", "o")
    for write in (swept.to_csv, scenario.save):
        with pytest.raises(inducement.InputError, match="force=True"):
            write("clinics.csv")
    swept.to_csv("p/results.csv")
    swept.save("p")
    assert Path("p/results.csv").exists()
    swept.table.head(1).to_parquet("o/results.parquet")
    with pytest.raises(inducement.InputError, match="changed since"):
        inducement.sweep(scenario, {"beta": [1, 2]}, out="o", **quick)
    Path("o/parts").mkdir()
    Path("o/parts/notes.txt").write_text("mine")
    inducement.sweep(scenario, {"beta": [1, 2]}, out="o", force=True, **quick).to_csv("all.csv")
    assert len(pd.read_csv("all.csv")) == 2 and Path("o/parts/notes.txt").exists()


def test_python_and_the_command_line_know_each_others_results(cli):
    inducement.solve("prototype").save("o")
    assert cli("solve", "--out", "o").status == 0
    audit = inducement.audit(inducement.load(horizon=10), rules="bayes", strategies="myopic")
    with pytest.raises(inducement.InputError, match="results of `solve`"):
        audit.save("o")
    assert {*audit.save("o", force=True), Path("o", LEDGER)} == set(Path("o").iterdir())


def test_a_fit_keeps_its_scenario_and_its_log():
    fitted = inducement.fit("clinics.toml", "clinics.csv", fix="types.need.drift_sd")
    for path, what in (("clinics.toml", "scenario"), ("clinics.csv", "log")):
        with pytest.raises(inducement.InputError, match=f"overwrite the {what}"):
            fitted.save_scenario(path)
    fitted.save_scenario("clinics.toml", force=True)
    assert inducement.load("clinics.toml").document == fitted.scenario.document


def test_a_rule_in_use_is_replaced_only_by_the_command_that_made_it(cli):
    listed = {"principal.rules.mine": {"kind": "saved", "path": "rule.json"}}
    inducement.load("prototype", listed, horizon=12).save("s.toml")
    for _ in range(2):
        assert cli("design", "s.toml", *DESIGN, "--save", "rule.json").status == 0
    other = ("design", "s.toml", *DESIGN, "--set", "beta=2", "--save", "rule.json")
    assert "file that the scenario names" in refusal(cli, *other)
    found = inducement.design("s.toml", "myopic", tune=False, floors=False)
    with pytest.raises(inducement.InputError, match="compared with"):
        found.save_rule("rule.json")
    found.save_rule("rule.json", force=True)
    assert '"myopic"' in Path("rule.json").read_text()


def test_every_option_that_takes_one_value_is_refused_twice(cli):
    tried = set()
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                flag = option.opts[0]
                assert f"{flag} is given 2 times" in refusal(cli, name, flag, "1", f"{flag}=2")
                tried.add(flag)
    assert {"--out", "--seed", "--rule", "--sheet"} <= tried


@pytest.mark.parametrize(
    "arguments",
    [
        "audit --set beta=1 --set beta=2",
        "audit --set beta=1 --set parameters.beta=2",
        "audit --set beta=1 --set parameters={beta=2}",
        "audit --set types.theta.sd=2 --set types.theta={mean=1,sd=3}",
        "audit --set types.theta={mean=1,sd=3} --set types.theta.sd=2",
        "solve --type theta=1 --type theta=2",
        "sweep --set beta=1 --vary parameters.beta=1,2",
        "design --tune --no-tune",
    ],
)
def test_one_thing_cannot_be_given_twice(cli, arguments):
    assert "Give it once" in refusal(cli, *arguments.split())


def test_repeats_that_undo_nothing_are_allowed(cli):
    table = ("--set", "types.theta={mean=1}", "--set", "types.theta.sd=1")
    assert cli("solve", *table, "--json", "--json").json == cli("solve", "--json").json
