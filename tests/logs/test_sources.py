import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from inducement.files.logs import read_log
from inducement.files.tables import write_table
from inducement.spec.errors import InputError

NAMES = {"signals": ["y"], "actions": ["u"]}
CLEAN = "agent,round,y,u\nb,2,1.5,0.25\n007,3,,0.5\n007,1,-2,0.75\n"


def assert_clean(log):
    assert log.agent_ids.tolist() == ["007", "b"]
    assert log.agents.tolist() == [0, 0, 1]
    assert log.rounds.tolist() == [0, 2, 1]
    np.testing.assert_array_equal(log.signals, [[-2], [np.nan], [1.5]])
    np.testing.assert_array_equal(log.actions, [[0.75], [0.5], [0.25]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        'Agent report, 2024\n\n"two\nlines"\n' + CLEAN,
        CLEAN.replace("agent,round,y", " AGENT , Round,Y "),
        CLEAN.replace("\n", "\n\n,,,\n  \n# note\n"),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN.replace("u\n", "u,\n"),
        CLEAN.replace("\n", ",é\n").encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("in_file", ["NFC", "NFD"])
@pytest.mark.parametrize("typed", ["NFC", "NFD"])
def test_accents_match_however_they_are_encoded(read, in_file, typed):
    def values(text, **options):
        log = read(unicodedata.normalize(in_file, text), signals=["coût"], **options)
        return log.signals[:, 0].tolist()

    def spelt(text):
        return unicodedata.normalize(typed, text)

    assert values("agent,round,Coût,coût\na,1,9,1\n") == [1]
    assert values("agent,coût 2021,coût 2022\na,1,2\n") == [1, 2]
    assert values("agent,été 1,été 2\na,1,2\n", columns={spelt("coût"): spelt("été {round}")}) == [
        1,
        2,
    ]
    text = "agent,round,coût,région\na,1,1,Genève\na,1,2,Genève\na,1,4,Berne\n"
    assert values(text, where=spelt("région=Genève"), sum_rows=spelt("coût")) == [3]
    text = "agent,round,coût\nTotal général,1,1\n"
    assert values(text, as_written=spelt("Total général")) == [1]


def test_another_encoding_must_be_named(read):
    for encoding, text in [("utf-16", CLEAN), ("cp1252", CLEAN.replace("b", "é"))]:
        with pytest.raises(InputError, match="--encoding"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding=encoding).agent_ids[1] == text[16]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".dta"])
def test_our_own_tables_read_back(tmp_path, suffix):
    ids = ["=1+1", "+a", "-3", "@b", "007", "7", "1.10", "1.1", "NA", "'q", 'a,"b"', "é\nz"]
    values = np.random.default_rng(0).normal(size=len(ids)).round(8)
    path = tmp_path / f"log{suffix}"
    write_table({"agent": ids, "round": np.ones(len(ids), int), "y": values}, path)
    log = read_log(path, **NAMES)
    assert dict(zip(log.agent_ids, log.signals[:, 0], strict=True)) == dict(
        zip(ids, values, strict=True)
    )
    assert log.actions is None


def test_random_panels_match_a_pandas_sort():
    random = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(30), range(3, 12)], names=["id", "t"])
    frame = pd.DataFrame(random.normal(size=(270, 3)), index, ["x", "X", "u"])
    frame = frame.mask(random.random(frame.shape) < 0.1).sample(frac=0.7, random_state=0)
    log = read_log(frame, signals=["X", "x"], actions=["u"], columns={"agent": "id", "round": "t"})
    log, expected = pickle.loads(pickle.dumps(log)), frame.sort_index().reset_index()
    assert log.agent_ids[log.agents].tolist() == expected["id"].astype(str).tolist()
    np.testing.assert_array_equal(log.rounds + log.first_round_number, expected["t"])
    np.testing.assert_array_equal(log.signals, expected[["X", "x"]])
    np.testing.assert_array_equal(frame["u"].to_numpy()[log.source_rows], log.actions[:, 0])


@pytest.mark.parametrize(
    "rounds",
    [
        [2.0, 3.0, 1.0],
        pd.Categorical([2, 3, 1]),
        pd.to_datetime(["2024-02-01", "2024-03-01", "2024-01-01"]).tz_localize("Asia/Tokyo"),
        pd.to_datetime(["2024-02-01", "2024-03-01", "2024-01-01"]).date,
        pd.PeriodIndex(["2024Q2", "2024Q3", "2024Q1"], freq="Q"),
        pd.PeriodIndex(["2024-01-10", "2024-01-17", "2024-01-03"], freq="W"),
    ],
)
def test_dataframe_types(rounds):
    agents = pd.Categorical(["b", "007", "007"])
    y, u = pd.array([1.5, None, -2], "Float64"), [0.25, "0,5", 0.75]
    assert_clean(
        read_log(pd.DataFrame({"agent": agents, "round": rounds, "y": y, "u": u}), **NAMES)
    )


@pytest.mark.parametrize("dtype", ["string", "category"])
def test_parquet_in_several_row_groups(tmp_path, dtype):
    agents = pd.Series(["b", "x", "007", None, " 007"], dtype=dtype)
    frame = pd.DataFrame({"agent": agents, "round": [2, 1, 3, None, 1]})
    frame = frame.assign(y=[1.5, 99, None, None, -2], u=[0.25, 1, 0.5, None, 0.75])
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=2)
    assert_clean(read_log(tmp_path / "log.parquet", where="y!=99", **NAMES))


def test_sparse_and_complex_columns():
    frame = pd.DataFrame({"agent": "a", "round": [1, 2], "y": pd.arrays.SparseArray([0, 2.5])})
    assert read_log(frame, **NAMES).signals[:, 0].tolist() == [0, 2.5]
    with pytest.raises(InputError, match="row 0, column 'y': '1j'"):
        read_log(frame.assign(y=[1j, 2]), **NAMES)


def test_a_workbook_is_searched_for_the_sheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "log.XLSX"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    rows = [["b", 2, 1.5, 0.25], [], [7, 3, "#N/A", "0,5"], ["007", "1", -2, 0.75]]
    for row in [["Title"], ["Agent", "Round", "y", "u"], *rows]:
        sheet.append(row)
    sheet["A5"].number_format = "000"
    book.save(path)
    log = read_log(path, **NAMES)
    assert_clean(log)
    assert log.where(0).endswith("sheet 'Data': row 6 (agent '007', round 1)")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="--sheet"):
        read_log(path, **NAMES)
    assert_clean(read_log(path, sheet="Data", **NAMES))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Title\n\n" + CLEAN + " \n\nb,2,0,0", {}, r"row 9 \(agent 'b', round 2\) repeats.* row 4"),
        (CLEAN + ",4,1,1", {}, "row 5.*agent is blank"),
        (CLEAN + "c,,1,1", {}, "row 5.*round is blank"),
        (CLEAN + "Total,6,-0.5,1.5", {}, "row 5.*total"),
        ("Title\n" + CLEAN + "\nc,1,1,5,2", {}, "row 7 has 5 cells"),
        ((CLEAN + "é,1").encode("cp1252"), {}, "row 5 has 2 cells"),
        ('agent,round,y,note\na,1,1,"oops\na,2,1,x\n', {}, "row 2 opens a quote"),
        (CLEAN.replace("agent", "agents"), {}, "Did you mean 'agents'.*--column agent="),
        (CLEAN.replace("u\n", "y\n"), {}, "columns 3 and 4"),
        (CLEAN, {"actions": ["u", "v"]}, "every action or none.*'v'"),
        (CLEAN, {"columns": {"u": "wage"}}, "no column 'wage'"),
        (CLEAN, {"columns": {"agnet": "id"}}, "Did you mean 'agent'"),
        ("agent,round,y\n,,\n", {}, "no records"),
        ("agent,round,y\na,1,\n", {}, "no numbers"),
        ("", {}, "empty"),
        *[(CLEAN, {"name": f"log.{end}"}, "cannot read") for end in ["xlsx", "parquet", "dta"]],
    ],
)
def test_bad_logs_get_one_clear_message(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_a_column_with_no_header_is_named_as_the_cause(read):
    with pytest.raises(InputError, match=r"header has 3 cells.*have 4.*row names"):
        read('"agent","round","y"\n"1",7,1,\n"2",7,2,1.5\n')


def test_a_message_on_absent_columns_covers_the_actions(read):
    with pytest.raises(InputError, match="Do so for 'u' too"):
        read("who,round,y,price\na,1,2,3\n")


def test_absent_files_and_infinite_values(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv: cannot read"):
        read_log(tmp_path / "none.csv", **NAMES)
    with pytest.raises(InputError, match=r"DataFrame: row 1, column 'y'.*infinite"):
        read_log(pd.DataFrame({"agent": 1, "round": [1, 2], "y": [0, np.inf]}), **NAMES)


def test_csv_and_parquet_need_neither_pandas_nor_jax(tmp_path):
    paths = [str(tmp_path / name) for name in ["log.csv", "log.parquet"]]
    for path in paths:
        write_table({"agent": ["a", "b"], "round": ["2024-01"] * 2, "y": ["$1", "NA"]}, path)
    script = (
        "import sys; from inducement.files.logs import read_log\n"
        "for path in sys.argv[1:]: read_log(path, signals=['y'], actions=[])\n"
        "assert not {'pandas', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
