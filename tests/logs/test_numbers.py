import numpy as np
import pytest

from inducement.spec.errors import InputError


def column(cells):
    cells = cells.split("|") if isinstance(cells, str) else cells
    return "agent;round;y\n" + "".join(f"a;{at};{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,5|2|1,234", [1.5, 2, 1.234]),
        ("1.234|2,5", [1234, 2.5]),
        ("1,234|2.5|+3|.5|1e3", [1234, 2.5, 3, 0.5, 1000]),
        ("0,125|1,250", [0.125, 1.25]),
        ("1.234.567|1.000", [1234567, 1000]),
        ("1\u202f234,5|1'000|12 345", [1234.5, 1000, 12345]),
        ("12,34,567.5", [1234567.5]),
        ("$1,234.50|-$2|($3.25)|$(4)|5", [1234.5, -2, -3.25, -4, 5]),
        ("1,5 €|−2 €|3-", [1.5, -2, -3]),
        ("12.5%|0|50 %", [0.125, 0, 0.5]),
        ("1| |NA|#N/A|.|nan|NULL|", [1] + [np.nan] * 7),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    np.testing.assert_array_equal(read(column(cells)).signals[:, 0], values)


@pytest.mark.parametrize(
    "cell", ["inf", "-Infinity", "1e999", "ten", "#DIV/0!", "-", "1,23,4", "1$2"]
)
def test_text_and_infinities_name_their_row(read, cell):
    with pytest.raises(InputError, match=r"log\.csv: row 5, column 'y'.*not a finite number"):
        read("Title\n" + column(["1.5", "", cell]))


@pytest.mark.parametrize("cells", ["1.5|2,5", "$1|€2", "5%|7"])
def test_a_column_keeps_to_one_format_and_unit(read, cells):
    with pytest.raises(InputError, match="row 3"):
        read(column(cells))


def test_an_ambiguous_mark_is_settled_by_evidence_or_asked_about(read):
    with pytest.raises(InputError, match=r"row 3.*'1\.234' could be 1\.234 or 1234.*--decimal"):
        read(column("7|1.234"))
    assert read(column("1.234"), decimal=",").signals.item() == 1234
    assert read("agent;round;y;u\na;1;1.234;0,5").signals.item() == 1234
    assert read("agent,round,y\na,1,1.234").signals.item() == 1.234
    with pytest.raises(InputError, match="--decimal"):
        read('agent,round,y\na,1,"1,234"')


def test_extra_markers_of_a_blank(read):
    log = read(column("-999|-|2"), missing=["-999", "-"])
    np.testing.assert_array_equal(log.signals[:, 0], [np.nan, np.nan, 2])


def test_the_last_cell_of_a_long_column_decides_for_all(read):
    log = read(column(["1.000"] * 100_000 + ["1,6"]))
    assert log.signals[:, 0].tolist() == [1000] * 100_000 + [1.6]


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_formatted_numbers_read_back(read, marks):
    random = np.random.default_rng(0)
    values = (random.normal(size=300) * 10.0 ** random.integers(0, 10, 300)).round(2)
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    np.testing.assert_array_equal(read(column(cells)).signals[:, 0], values)
