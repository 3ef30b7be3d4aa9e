"""Totals, stray rounds, stray quotes and damaged ids are refused, and honest logs are not."""

from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from inducement.files.logs import read_log
from inducement.spec.errors import InputError

NAMES = {"signals": ["y"], "actions": []}


def panel(table, ids=None):
    """A log from a table of agents by rounds."""
    frame = pd.DataFrame(table, ids).rename_axis(index="agent", columns="round")
    return frame.stack().rename("y").reset_index()


@pytest.mark.parametrize(
    "label",
    [
        "Total",
        "TOTAL:",
        "Grand Total",
        "North Total",
        "Sub-total",
        "Total (all)",
        "Gesamt",
        "合计",
        "Sum",
        "Mean",
    ],
)
def test_a_labelled_total(label):
    frame = panel([[1, 2], [5, 3], [9, 9]], ["a", label, "b"])
    with pytest.raises(InputError, match=r"rows 2, 3: .* labelled as a total"):
        read_log(frame, **NAMES)
    assert len(read_log(frame, as_written=label, **NAMES)) == 6
    assert len(read_log(frame, where=f"agent!={label}", **NAMES)) == 4


@pytest.mark.parametrize("label", ["All regions", "Total sales", "World"])
def test_a_word_and_an_exact_sum_make_a_total_even_of_round_numbers(label):
    with pytest.raises(InputError, match=f"'{label}' equals a total"):
        read_log(panel([[10], [20], [30]], ["a", "b", label]), **NAMES)


def test_a_total_that_covers_withheld_agents():
    table = [[11, 12], [20, 23], [14, 15], [31, 28], [93, 99]]
    with pytest.raises(InputError, match="'All clinics' is named like a total"):
        read_log(panel(table, [*"abcd", "All clinics"]), **NAMES)
    assert len(read_log(panel(table, [*"abcd", "Big clinic"]), **NAMES)) == 10


def test_agents_whose_names_resemble_totals():
    ids = ["Total Care ACO", "TotalEnergies", "All Saints", "Sum Lee", "ALL", "World Gym", "b"]
    table = np.random.default_rng(0).normal(100, 20, (7, 3)).round(1)
    assert len(read_log(panel(table, ids), **NAMES).agent_ids) == 7


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_an_unlabelled_total_is_found_by_arithmetic(decimals, shuffled):
    table = np.random.default_rng(0).normal(300, 400, (6, 4))
    frame = panel(np.vstack([table, table.sum(axis=0)]).round(decimals), [*"abcdef", "Firm"])
    with pytest.raises(InputError, match="'Firm' equals a total"):
        read_log(frame.sample(frac=1, random_state=0) if shuffled else frame, **NAMES)


@pytest.mark.parametrize(
    ("order", "ids"),
    [
        ("abcNdefS", {"N": "North", "S": "South"}),
        ("NabcSdef", {"N": "North", "S": "South"}),
        ("adbecfNS", {"N": "Total North", "S": "Total South"}),
    ],
)
def test_subtotals_are_found_by_arithmetic(order, ids):
    table = dict(
        zip("abcdef", np.random.default_rng(1).normal(500, 90, (6, 3)).round(), strict=True)
    )
    table |= {"N": sum(table[key] for key in "abc"), "S": sum(table[key] for key in "def")}
    frame = panel([table[key] for key in order], [ids.get(key, key) for key in order])
    with pytest.raises(InputError, match=r"North' equals a total.*South"):
        read_log(frame, **NAMES)


def test_honest_logs_do_not_add_up_by_chance():
    random = np.random.default_rng(0)
    for _ in range(60):
        agents, rounds = random.choice([3, 4, 8, 300]), random.choice([1, 2, 3, 12])
        sizes = random.lognormal(random.uniform(0, 6), random.uniform(0, 1.5), (agents, 1))
        frame = panel(random.poisson(sizes, (agents, rounds)))
        assert len(read_log(frame, **NAMES)) == agents * rounds
    assert len(read_log(panel([[10] * 9, [20] * 9, [30] * 9]), **NAMES)) == 27


def dated(**rounds):
    rows = [(agent, at, 1.0) for agent, own in rounds.items() for at in own]
    return pd.DataFrame(rows, columns=["agent", "round", "y"])


YEARS = [2021, 2022, 2023, 2024]


@pytest.mark.parametrize(
    ("frame", "stray"),
    [
        (dated(a=[2021, 2022, 2023, 2042], b=YEARS, c=YEARS), "2042"),
        (dated(a=[2012, 2022, 2023, 2024], b=YEARS, c=YEARS), "2012"),
        (dated(a=[1, 2, 3, 44], b=[1, 2, 3, 4]), "44"),
        (dated(a=["2024-01", "2024-02", "2042-03"]), "2042-03"),
        (dated(a=[*YEARS, 2029], **{f"b{n}": YEARS for n in range(60)}), "2029"),
    ],
)
def test_a_stray_round(frame, stray):
    with pytest.raises(InputError, match=rf"row \d \(agent 'a', round {stray}\).*Mend its round"):
        read_log(frame, **NAMES)
    assert len(read_log(frame, as_written=stray, **NAMES)) == len(frame)


@pytest.mark.parametrize(
    "frame",
    [
        dated(a=[1, 2, 3, 60, 61], b=[1, 2, 3, 60, 61]),
        dated(a=[1, 2, 3, 20], b=[1, 2, 3, 20]),
        dated(a=range(1, 40), b=[39], c=[38, 39]),
        dated(a=[1, 2, 3], b=[1, 2, 3], late=[9]),
        dated(a=[2010, 2011, *YEARS], b=YEARS, c=YEARS),
        dated(a=[1, 2, 3, 30]),
    ],
)
def test_real_gaps_and_late_entrants(frame):
    assert len(read_log(frame, **NAMES)) == len(frame)


def test_ids_that_differ_only_in_spelling(read):
    with pytest.raises(InputError, match=r"row 3.*nearly the id of row 2 \('North'\)"):
        read("agent,round,y\nNorth,1,1\nnorth.,2,1\n")
    assert len(read("agent,round,y\nNorth,1,1\nnorth.,2,1\n", as_written="north.")) == 2
    with pytest.raises(InputError, match=r"row 3.*nearly the id of row 2 \('1'\)"):
        read("agent,round,y\n1,1,1\n1.0,2,1\n")
    assert read("agent,round,y\naB,1,1\nAb,1,1\n").agent_ids.tolist() == ["Ab", "aB"]


@pytest.mark.parametrize("twin", ["Zoe\u0308", "Zoë\u200b", "\ufeffZoë", "Zoë\u00a0"])
def test_ids_that_look_the_same_are_one_agent(read, twin):
    log = read(f"agent,round,y\nZoë,1,1\n{twin},2,2\nZoe,1,3\n")
    assert log.agent_ids[log.agents].tolist() == ["Zoe", "Zoë", "Zoë"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "rows",
    [
        'a,1,1,"rush|a,2,2,ok|b,1,3,5" pipe|b,2,4,ok',
        'a,1,1,"rush|a,2,2,ok"|b,1,3,ok',
        'a,1,1,"rush|a,2,2,"x, y"|b,1,3,ok',
        '"a,1,1,x|a",2,2,ok|b,1,3,ok',
        'a,1,1,"rush|' + "a,2,2,ok|" * 20_000,
    ],
    ids=range(5),
)
def test_a_stray_quote_names_its_row(read, rows, ending):
    with pytest.raises(InputError, match="row 3 opens a quote"):
        read(f"agent,round,y,note|z,1,1,|{rows}|".replace("|", ending))


@pytest.mark.parametrize(
    ("rows", "ids", "commented"),
    [
        ('# see,"below|a,1,1,x|# 5" pipe|b,1,2,y', "a b", 0),
        ('a,1,1,"one, two|# three, 4"|b,1,2,5" pipe|c,1,3,"x ""y"""', "a b c", 0),
        ("a,1,1,x|#a,2,1,x|# c,1,1,x|b,1,2,y", "a b", 1),
        ("#12,1,1,x|#13,1,2,x|web,1,4,x", "#12 #13 web", 0),
        ('"#a",1,1,x|b,1,2,x', "#a b", 0),
        ("a,1,1,x|agent,round,y,note|b,1,2,x", "a b", 0),
    ],
)
def test_comments_and_true_quotes(read, rows, ids, commented):
    log = read(f'# Note,"one|agent,round,y,note|{rows}|'.replace("|", "\n"))
    assert " ".join(log.agent_ids) == ids
    assert ("commented out" in log.summary) == bool(commented)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("#c,1,1", "may be an id or a row that is commented out"),
        ("#12,1", "has 2 cells"),
        ("#REF!,1,1", "spreadsheet's error"),
        ("1.23457E+16,1,1", "too long"),
    ],
)
def test_a_doubtful_id(read, row, message):
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        read(f"agent,round,y\na,1,1\n{row}\n")


def test_typed_columns_in_parquet_and_dataframes(tmp_path):
    def both(**columns):
        frame = pd.DataFrame({"agent": list("abc"), "round": 1, "y": [1.0, 5.0, 2.0]} | columns)
        frame.to_parquet(tmp_path / "log.parquet")
        return frame, tmp_path / "log.parquet"

    for source in both(round=pd.period_range("2024-04", periods=3, freq="M")):
        assert read_log(source, **NAMES).round_label(3) == "2024-07"
    ids = [str(10**16 + n) for n in range(3)]
    for source in both(agent=[Decimal(f"{each}.00") for each in ids]):
        assert read_log(source, **NAMES).agent_ids.tolist() == ids
    for columns, message in [
        ({"y": pd.to_timedelta([1, 2, 3], "h")}, "'y' holds lengths of time"),
        ({"agent": np.array(ids, float)}, "too long"),
        ({"agent": np.array([1, 2, 2**24 + 1], np.float32)}, "too long"),
    ]:
        for source in both(**columns):
            with pytest.raises(InputError, match=message):
                read_log(source, **NAMES)


@pytest.mark.parametrize("suffix", [".xlsx", ".xls"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["b", 1, "=C2*2"], "column 'y': the formula has no saved value"),
        (["#REF!", 1, 2], "spreadsheet's error"),
        ([12345678901234500, 1, 2], "too long"),
    ],
)
def test_damaged_cells_in_a_workbook(tmp_path, row, message, suffix):
    book, path = openpyxl.Workbook(), tmp_path / f"log{suffix}"
    for each in (["agent", "round", "y"], ["a", 1, 1], row):
        book.active.append(each)
    book.save(path)
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        read_log(path, **NAMES)


def test_a_period_whose_header_is_a_formula_with_no_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["agent", 2021, 2022, "=C1+1"], ["a", 1, 2, 3]):
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match="row 1, column 4: the formula has no saved value"):
        read_log(tmp_path / "log.xlsx", **NAMES)


def test_an_old_excel_file(files, read):
    log = read_log(files / "excel97.xls", **NAMES)
    assert log.agent_ids[log.agents].tolist() == ["7", "Ash", "Ash"]
    assert (log.rounds.tolist(), log.source_rows.tolist()) == ([1, 0, 1], [6, 4, 5])
    np.testing.assert_array_equal(log.signals[:, 0], [-2, 1.234, np.nan])
    with pytest.raises(InputError, match=r"'Broken': row 3.*#REF!"):
        read_log(files / "excel97.xls", columns={"agent": "id"}, **NAMES)
    with pytest.raises(InputError, match="cannot read"):
        read((files / "excel97.xls").read_bytes()[:700], "cut.xls")
    with pytest.raises(InputError, match="web page"):
        read("<html><table>", "export.xls")
