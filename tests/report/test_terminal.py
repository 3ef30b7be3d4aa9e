import io
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len

from inducement.report.content import Estimate, Report, Table
from inducement.report.numbers import format_column
from inducement.report.terminal import print_report, render_text


def shown(columns):
    return render_text(Report("Audit", [], [Table("Costs", columns)]))


def test_layout_ends_with_the_findings():
    columns = {"Agent": ["a", "a", "b"], "Rule": ["etc", "bayes", "etc"], "Cost": [1.5, 12.0, None]}
    report = Report("Audit", ["Use bayes."], [Table("Costs", columns, "Exact.")], ["Note."], "T=9")
    assert render_text(report).splitlines() == [
        "Audit",
        "=====",
        "",
        "T=9",
        "",
        "Costs",
        "",
        "Agent  Rule     Cost",
        "-----  -----  ------",
        "a      etc     1.500",
        "       bayes  12.000",
        "b      etc         –",
        "Exact.",
        "",
        "Note.",
        "",
        "Use bayes.",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_table_fits_and_keeps_every_number_and_name(seed):
    random = np.random.default_rng(seed)
    names = ["名" * random.integers(1, 9) + letter for letter in "abc"]
    numbers = {
        "long header " * random.integers(4) + str(index): [
            Estimate(value, abs(value) / 50) if index % 3 else value
            for value in random.normal(size=3) * 10.0 ** random.integers(-12, 13)
        ]
        for index in range(random.integers(1, 15))
    }
    text = shown({"Agent": names, "Rule": ["r" * random.integers(1, 25)] * 3, **numbers})
    assert max(map(cell_len, text.splitlines())) <= 80
    assert all(cell.rstrip() in text for cells in numbers.values() for cell in format_column(cells))
    assert all(text.count(name) == text.count("Agent") > 0 for name in names)


def test_names_wider_than_the_screen_are_folded_not_cut():
    text = shown({"Agent": ["q" * 200], "Rule": ["z" * 90], "Cost": [1.25], "Why": ["we " * 60]})
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("q") % 200 == 0 < text.count("q")
    assert (text.count("z"), text.count("we"), text.count("1.2500")) == (90, 60, 1)


def test_long_and_empty_tables():
    assert shown({"Round": np.arange(10**6)}).endswith("99\n... 999,900 more rows")
    assert shown({"Round": [], "Cost": []}).endswith("Round  Cost\n-----  ----")
    assert shown({}).endswith("Costs")


def test_users_text_stays_text():
    name = "[red]a\x1b[2J\u202e\nb"
    text = render_text(Report(name, [name], [Table(name, {name: [name]}, name)], [name], name))
    assert text.count(r"[red]a\x1b[2J\u202e b") == 8


def test_markup_and_emoji_codes_are_not_interpreted():
    names = ["[/bold]", ":smile:", "\\[x]", "[link=x]a"]
    assert shown({"[b]Agent": names}).splitlines()[-6:] == ["[b]Agent", "-" * 9, *names]


def test_wide_characters_wrapped_text_and_decimal_points_line_up():
    columns = {
        "Agent": ["東京", "b", "c"],
        "Why": ["short", "a reason that needs two lines", ""],
        "Mean gain": [Estimate(1.5, 0.25), 12.25, Estimate(0.5, 0.25)],
    }
    lines = render_text(Report("", [], [Table("", columns)]), width=50).splitlines()
    assert lines == [
        "Agent  Why                           Mean gain",
        "-----  -----------------------  --------------",
        "東京   short                     1.500 ± 0.250",
        "b      a reason that needs two  12.250",
        "       lines",
        "c                                0.500 ± 0.250",
    ]


def test_the_text_does_not_depend_on_the_terminal(monkeypatch):
    columns = {"Agent": ["a" * 40], "Cost": [1.5]}
    plain = shown(columns)
    for name, value in {"COLUMNS": "10", "LINES": "1", "FORCE_COLOR": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    assert shown(columns) == plain


def test_ascii_stream_still_lines_up(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    table = Table("", {"θ": ["x"], "Gain": [Estimate(0.45, 0.12, at_least=True)]})
    print_report(Report("Audit", ["β " * 70], [table]))
    stream.seek(0)
    lines = stream.read().splitlines()
    assert lines[3:6:2] == [r"\u03b8              Gain", "x       >= 0.45 +/- 0.12"]
    assert max(map(len, lines)) <= 80


def test_printing_imports_nothing_heavy():
    program = (
        "import sys, inducement.report.result\n"
        "from inducement.report import content as c, terminal\n"
        "terminal.print_report(c.Report('A', ['B'], [c.Table('C', {'D': [1.0]})]))\n"
        "assert not {'pandas', 'matplotlib', 'jinja2', 'pyarrow', 'jax'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stderr == b""
