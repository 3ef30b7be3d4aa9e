"""The options for reading a log, from the command line and through Python."""

import pandas as pd
import pytest

import inducement


def read_by_next(cli, files, name, *options):
    """The contracts of a rule that goes by each agent's last record."""
    ran = cli(
        "next", files / "quota.toml", files / name, "--rule", "last", "--save", "c.csv", *options
    )
    assert ran.status == 0, ran.err
    return pd.read_csv("c.csv", dtype={"agent": str, "round": str})


def columns(*pairs):
    return [word for pair in pairs for word in ("--column", pair)]


@pytest.mark.parametrize(
    ("name", "options", "coming", "last"),
    [
        (
            "year_month.csv",
            columns("agent=rep", "round=year", "round=month"),
            "2024-03",
            {"Ash": 130, "Elm": 230},
        ),
        (
            "two_keys.csv",
            columns("agent=rep", "agent=product", "round=month"),
            "12",
            {"Ash / soap": 84, "Ash / tea": 23, "Elm / soap": 57, "Elm / tea": 35},
        ),
        (
            "two_keys.csv",
            [*columns("agent=rep", "round=month"), "--sum-rows", "sales"],
            "12",
            {"Ash": 107, "Elm": 92},
        ),
        ("wide.csv", columns("agent=plant"), "2024", {"Ash": 98, "Elm": 125, "Oak": 91}),
        ("utc_autumn.csv", [], "2024-10-30", {"Ash": 14}),
        ("utc_autumn.csv", ["--timezone", "America/New_York"], "2024-10-29", {"Ash": 14}),
        ("totals.csv", ["--where", "agent!=Total"], "2025", {"Ash": 98, "Elm": 125, "Oak": 91}),
    ],
)
def test_files_as_people_keep_them(cli, files, name, options, coming, last):
    contracts = read_by_next(cli, files, name, *options)
    assert set(contracts["round"]) == {coming}
    assert dict(zip(contracts["agent"], contracts["base_estimate"], strict=True)) == pytest.approx(
        last
    )


def test_the_fit_leaves_out_totals(files):
    fit = inducement.fit(files / "quota.toml", files / "totals.csv", where="agent!=Total")
    assert fit.estimates["types.base.mean"].value == pytest.approx(104.46, abs=0.01)
    assert fit.estimates["types.base.sd"].value == pytest.approx(12.02, abs=0.01)


@pytest.mark.parametrize("name", ["प्रयास", "e\u0301lan"])
def test_a_scenario_and_its_log_in_any_alphabet(cli, files, tmp_path, name):
    scenario = (files / "quota.toml").read_text().replace("sales =", f'"{name}" =')
    (tmp_path / "own.toml").write_text(scenario.replace("sales", name), "utf-8")
    (tmp_path / "own.csv").write_text(f"agent,{name} 2023,{name} 2024\na,90,120\n", "utf-8")
    (contract,) = cli("next", "own.toml", "own.csv", "--rule", "last", "--json").json["contracts"]
    assert contract["estimate"]["base"] == pytest.approx(120)


def test_text_under_the_name_of_a_workbook(files):
    scenario = inducement.load(files / "quota.toml")
    options = {"columns": {"agent": "Subject", "round": "Period"}, "where": {"Subject": 1}}
    found = inducement.next_contracts(scenario, files / "lab.xls", rule="last", **options)
    assert found.table["base_estimate"].tolist() == pytest.approx([12])


@pytest.mark.parametrize(
    ("command", "scenario", "name", "options", "message"),
    [
        ("next", "quota", "stray_quote.csv", ["--rule", "last"], "row 2 opens a quote"),
        ("fit", "quota", "totals.csv", [], "rows 5, 9, 13: 'Total'"),
        ("next", "clinics", "typo_year.csv", [], "row 4 (agent 'Ash', round 2042-03-01)"),
        ("fit", "clinics", "typo_year.csv", [], "row 4 (agent 'Ash', round 2042-03-01)"),
        ("fit", "quota", "wide.csv", columns("sales=2021", "sales=2022"), "Give it one"),
    ],
)
def test_a_doubtful_file_is_refused(cli, files, command, scenario, name, options, message):
    ran = cli(command, files / f"{scenario}.toml", files / name, *options)
    assert ran.status and message in " ".join(ran.err.split())
