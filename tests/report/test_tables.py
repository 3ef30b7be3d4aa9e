import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from inducement.files.guard import Guard
from inducement.files.tables import write_table
from inducement.spec.errors import InputError

FORMULAS = ["=1+1", "+1", "-1", "@a", "\t=1", "\r=1"]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".csv", pd.read_csv),
        (".CSV", pd.read_csv),
        (".tsv", pd.read_table),
        (".parquet", pd.read_parquet),
        (".xlsx", pd.read_excel),
        (".dta", pd.read_stata),
    ],
)
def test_round_trip(tmp_path, suffix, read):
    columns = {
        "agent": np.array(["007", 'θ, "b"', "c"]),
        "round": np.arange(3),
        "cost": np.array([-1 / 3, np.nan, 1e-12]),
        "gain": [None, 2, 2.5],
        "blank": [None] * 3,
    }
    write_table(columns, tmp_path / f"log{suffix}")
    (path,) = tmp_path.glob(f"*{suffix}")
    frame = read(path)
    assert list(frame) == list(columns)
    assert list(frame["agent"]) == list(columns.pop("agent"))
    for name, cells in columns.items():
        np.testing.assert_allclose(frame[name].astype(float), np.array(cells, float), rtol=1e-15)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_formulas_are_quoted_in_csv_and_numbers_are_not(tmp_path, kind):
    write_table({"=id": kind([*FORMULAS, "a=b"]), "x": [-1.5] * 6 + [np.nan]}, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=id", "x"], *([f"'{text}", "-1.5"] for text in FORMULAS), ["a=b", ""]]


def test_formulas_are_string_cells_in_excel(tmp_path):
    texts = [*FORMULAS[:5], "#N/A", "007"]
    write_table({"=id": texts}, tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=id", *texts]]


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("a.txt", [1], r"\.csv, \.tsv"),
        ("a.xlsx", np.zeros(2**20), "1,048,575 rows"),
        ("a.xlsx", ["\x07"], "control character"),
        ("a.dta", [np.inf], "Stata cannot"),
    ],
)
def test_refusal_names_the_file_and_keeps_the_old_one(tmp_path, name, cells, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        write_table({"x": cells}, tmp_path / name, Guard("next", force=True))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
