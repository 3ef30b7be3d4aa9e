"""Folders from when the kind `equilibrium` named the rule that is now `wary`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import inducement
from inducement.files.renamed_kind import in_todays_words
from inducement.files.sweeps import MEANINGS, SweepFolder

STORED = Path(__file__).parent / "old-equilibrium"
SCENARIO = inducement.load(STORED / "scenario.toml")
UPGRADED = SCENARIO.set({"principal.rules.alert.kind": "wary"})
VARY = {"beta": "0.5:2:4", "horizon": "5,10"}

pytestmark = pytest.mark.parametrize("edition", ["meanings-1", "meanings-2"])


def says_it_is_wary(sweep):
    return any("now `wary`" in note for note in sweep.report().notes)


def test_it_opens_under_todays_name(edition):
    opened = inducement.Sweep.open(STORED / edition / "finished")
    assert len(opened.table) == 16 and says_it_is_wary(opened)
    facts = opened.provenance()
    assert "alert = wary" in facts["Rules"] and "equilibrium" not in facts["Scenario"]


@pytest.mark.parametrize("stage", ["finished", "unfinished"])
@pytest.mark.parametrize("scenario", [SCENARIO, UPGRADED])
def test_it_resumes_as_wary(edition, stage, scenario, tmp_path, always_batch):
    out = shutil.copytree(STORED / edition / stage, tmp_path / "out")
    resumed = inducement.sweep(scenario, VARY, out=out)
    expected = inducement.Sweep.open(STORED / edition / "finished").table
    pd.testing.assert_frame_equal(resumed.table[expected.columns], expected, rtol=1e-8)
    assert len(always_batch) == 4 * (stage == "unfinished")
    assert says_it_is_wary(resumed) == (scenario is SCENARIO)
    assert inducement.sweep(scenario, VARY, out=out).table.equals(resumed.table)


def test_the_two_kinds_never_share_a_folder(edition, tmp_path):
    old = inducement.Sweep.open(STORED / edition / "finished")
    true = inducement.sweep(SCENARIO, VARY, out=tmp_path / "new")
    gaps = (old.table["principal_cost"] - true.table["principal_cost"]).abs()
    largest = gaps.groupby(old.table["rule"]).max()
    assert largest["bayes"] < 1e-12 < 1e-3 < largest["alert"] and not says_it_is_wary(true)
    begun = shutil.copytree(STORED / edition / "unfinished", tmp_path / "old")
    for sweep, folder in ((true, begun), (old, tmp_path / "new")):
        with pytest.raises(inducement.InputError, match="different sweep"):
            sweep.save(folder)


def test_a_kind_that_was_varied_is_renamed_too(edition):
    stored = SweepFolder(STORED / edition / "finished").manifest()
    stored["vary"] = [
        {"name": "principal.rules.alert.kind", "values": ["Equilibrium"]},
        {"name": "principal.rules.alert", "values": [{"kind": "equilibrium"}, {"kind": "bayes"}]},
    ]
    values = [axis["values"] for axis in in_todays_words(stored)["vary"]]
    assert values == [["wary"], [{"kind": "wary"}, {"kind": "bayes"}]]
    assert in_todays_words(stored | {"meanings": MEANINGS})["vary"] == stored["vary"]
