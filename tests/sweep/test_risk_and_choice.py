"""Sweeps over risk, leaving and menus give the audit's rows and verdicts."""

import json

import pytest
from sweep.test_rows import check_against_audit

import inducement
from inducement.files.sweeps import Span, SweepFolder
from inducement.sweeping import batch

PLANS = inducement.load("two-plans", horizon=4)
BOLD = "principal.rules.choose.offers.bold.set.commission"


def unpriced(**changes):
    principal = {k: v for k, v in PLANS.document["principal"].items() if k != "outside_cost"}
    return PLANS.set({"principal": principal} | changes)


@pytest.mark.slow
def test_a_batch_of_menus_and_priced_leaving(always_batch, monkeypatch):
    monkeypatch.setattr(batch, "internals_are_on", lambda: False)  # Matrices compile sooner.
    vary = {BOLD: [0.1, 0.25, 0.33, 0.4], "agent.risk_aversion": [0, 1e-9, 0.01, 0.02]}
    table = check_against_audit(PLANS, vary, rules=["slow", "choose"], strategies="patient")
    assert not always_batch
    menu = table[table.rule == "choose"]
    assert menu.share_bold.nunique() > 8
    assert (menu.share_bold + menu.share_safe + menu.quit_share).tolist() == pytest.approx([1] * 16)


@pytest.mark.slow
def test_a_batch_from_no_risk_to_infinite_risk(always_batch):
    scenario = inducement.load("prototype", horizon=5).set({"agent.outside_cost": 1})
    vary = {"agent.risk_aversion": [0, 1e-12, *(0.01 * i for i in range(1, 13)), 5, 50]}
    table = check_against_audit(scenario, vary, rules="bayes", strategies="patient")
    assert {"ok", "infinite-risk"} <= set(table.status)
    assert 0 < len(always_batch) < 6


def test_leaving_in_any_round():
    scenario = PLANS.set({"agent.quits": "any-round", "agent.risk_aversion": 0})
    options = {"rules": "slow", "strategies": "myopic", "method": "simulate", "runs": 200}
    table = check_against_audit(scenario, {"on_target": [10, 30]}, **options)
    assert table.rounds_worked.is_monotonic_increasing
    assert (table.rounds_worked > 1 - table.quit_share).all()


def test_a_rule_that_loses_its_agents_is_not_the_cheapest(tmp_path):
    offers = {"mean": {"rule": "slow", "set": {"on_target": 0}}}
    scenario = unpriced(**{"principal.rules.choose.offers": offers})
    options = {"rules": ["slow", "choose"], "strategies": "myopic"}
    sweep = inducement.sweep(scenario, {"on_target": [5, 100]}, **options)
    assert sweep.table.query("rule == 'slow'").quit_share.gt(0.05).tolist() == [True, False]
    assert [row["cheapest_points"] for row in sweep.to_dict()["summary"]] == [1, 1]
    text = " ".join(repr(sweep).split())
    assert "At 1 point, another would do better" in text
    assert "Figures assume that all reps stay" in text
    assert "share_1.png" in {path.name for path in sweep.save(tmp_path)}


def test_an_earlier_meaning_of_quit_share_is_never_mixed_in(tmp_path):
    asked = {"rules": "slow", "strategies": "patient", "out": tmp_path}
    fresh = inducement.sweep("sales-quota", {"on_target": [30, 40]}, **asked).table
    manifest = json.loads((tmp_path / "sweep.json").read_text())
    del manifest["meanings"]
    (tmp_path / "sweep.json").write_text(json.dumps(manifest))
    opened = inducement.Sweep.open(tmp_path)
    assert "An earlier version" in repr(opened)
    first = next(opened.pieces()).slice(0, 1).drop_columns("on_target")
    place = first.column_names.index("quit_share")
    SweepFolder(tmp_path).parts[Span(0, 1)] = first.set_column(place, "quit_share", [[0.123]])
    (tmp_path / "results.parquet").unlink()
    resumed = inducement.sweep("sales-quota", {"on_target": [30, 40]}, **asked)
    assert resumed.table.equals(fresh)
    assert "An earlier version" not in repr(inducement.Sweep.open(tmp_path))
