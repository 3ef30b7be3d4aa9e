import json
from dataclasses import dataclass
from html.parser import HTMLParser

import matplotlib
import matplotlib.figure
import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from inducement.files.ledger import LEDGER
from inducement.report.content import Figure, Report, Table
from inducement.report.html import render_fragment
from inducement.report.result import Result
from inducement.report.style import axes_or_new, panels, plain, series_style
from inducement.report.terminal import render_text
from inducement.spec.errors import InputError
from inducement.spec.version import __version__

NAME = '_<script>"$\\oops{$'


@dataclass(frozen=True)
class Example(Result):
    command = "example"

    cost: float = 1.5
    broken: bool = False

    def to_dict(self):
        return {"cost": np.float32(self.cost), "path": np.array([[1, np.nan]]), "ok": np.True_}

    def _report(self):
        table = Table(NAME, {NAME: [NAME], "Cost": [self.cost]}, NAME)
        return Report(NAME, ["The finding."], [table], ["The note."], NAME)

    def datasets(self):
        return {"summary": {"cost": np.array([self.cost])}}

    def plot(self, ax=None):
        if self.broken:
            raise RuntimeError("cannot draw")
        ax = axes_or_new(ax)
        ax.plot([1, 10], label=plain(NAME), **series_style(0))
        ax.legend()
        return ax

    def _figures(self):
        return [Figure("regret", NAME, lambda figure: self.plot(figure.subplots()), (3, 2))]

    def provenance(self):
        return {"Scenario": f"horizon = 5\n  # {NAME}"}


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.tags, self.links = "", [], []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_json_is_strict():
    assert json.loads(Example().to_json()) == {"cost": 1.5, "path": [[1, None]], "ok": True}


def test_a_dataclass_shows_as_its_report():
    assert repr(Example()) == str(Example()) == render_text(Example().report())
    page = Page(Example()._repr_html_())
    assert page.text.count(NAME) == 6
    assert "1.5000" in page.text
    assert not {"script", "body"} & set(page.tags)


def test_a_commands_name_is_set_as_code_and_the_rest_stays_text():
    markup = render_fragment(Report("Title", ["Run `design` on `<b>`."], [], [], ""))
    assert "<p>Run <code>design</code> on `&lt;b&gt;`.</p>" in markup


def test_save_writes_everything_and_leaves_matplotlib_alone(tmp_path):
    settings = dict(dict.items(matplotlib.rcParams))
    paths = Example().save(tmp_path / "out")
    assert dict(dict.items(matplotlib.rcParams)) == settings
    assert {*paths, tmp_path / "out" / LEDGER} == set((tmp_path / "out").iterdir())
    files = {path.name: path.read_bytes() for path in paths}
    assert files["summary.csv"] == b'"cost"\n1.5\n'
    assert files["regret.png"].startswith(b"\x89PNG")
    assert files["regret.pdf"].startswith(b"%PDF")
    assert json.loads(files["result.json"])["cost"] == 1.5
    page = Page(files["report.html"].decode())
    assert "script" not in page.tags
    assert {link[:5] for link in page.links} == {"data:"}
    parts = ["The finding", "Figure 1", "1.5000", "The note", f"= 5\n  # {NAME}", __version__]
    assert sorted(parts, key=page.text.index) == parts


def test_a_failed_save_changes_nothing(tmp_path):
    (tmp_path / "summary.csv").write_text("old")
    with pytest.raises(RuntimeError):
        Example(broken=True).save(tmp_path, force=True)
    (tmp_path / "report.html").mkdir()
    with pytest.raises(InputError, match=r"report\.html: this is a folder"):
        Example().save(tmp_path)
    with pytest.raises(InputError, match="cannot write"):
        Example().save(tmp_path / "summary.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "summary.csv"]
    assert (tmp_path / "summary.csv").read_text() == "old"


def test_plot_makes_axes_when_given_none(monkeypatch):
    from matplotlib import pyplot

    monkeypatch.setitem(matplotlib.rcParams, "backend", "agg")
    ax = Example().plot()
    pyplot.close(ax.figure)
    assert Example().plot(ax) is ax
    assert not ax.spines["top"].get_visible()
    assert matplotlib.rcParams["axes.spines.top"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [NAME, "$5 or $6", r"a\$b", "a\\"])
def test_names_are_drawn_as_typed(name):
    drawn = []

    class Recorder(RendererAgg):
        def draw_text(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
            drawn.append((text.lstrip("\u200b"), ismath))

    ax = matplotlib.figure.Figure().subplots()
    ax.plot([1, 2], label=plain(name))
    ax.legend().draw(Recorder(100, 100, 72))
    assert drawn == [(name, False)]


def test_series_differ_without_colour():
    assert len({series_style(index)["linestyle"] for index in range(6)}) == 6
    assert len({series_style(index, markers=True)["marker"] for index in range(8)}) == 8
    assert len({str(series_style(index)) for index in range(42)}) == 42


def test_panels_above_a_gap_keep_their_tick_labels():
    figure = matplotlib.figure.Figure()
    axes = panels(figure, 3, columns=2, sharex=True)
    assert figure.axes == axes
    assert [bool(ax.get_xticklabels()) for ax in axes] == [False, True, True]
