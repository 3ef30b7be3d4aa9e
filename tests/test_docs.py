"""Every example in the README and the manual runs, and prints what the page shows."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def is_example(language, title):
    return bool(title) or language in ("python", "console", "toml")


def squeezed(text):
    return " ".join(text.split())


def run_console(cli, body):
    for chunk in body.replace("\\\n", " ").split("$ inducement")[1:]:
        command, *shown = chunk.splitlines()
        ran = cli(*shlex.split(command, comments=True))
        fails = any(line.startswith("error:") for line in shown)
        assert ran.status == (2 if fails else 0), f"inducement{command}\n{ran.err}"
        printed = squeezed(ran.err + ran.out)
        for line in shown:
            pattern = ".*".join(re.escape(squeezed(part)) for part in line.split("..."))
            assert re.search(pattern, printed), f"{line!r} is not in:\n{ran.err}{ran.out}"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[] if page.parent.name == "reference" else pytest.mark.slow)
        for page in PAGES
        if any(is_example(*block[:2]) for block in FENCE.findall(page.read_text("utf-8")))
    ],
    ids=lambda page: page.relative_to(ROOT).with_suffix("").as_posix(),
)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module = type(sys)(f"example_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for language, title, body in FENCE.findall(page.read_text("utf-8")):
        if title:
            (tmp_path / title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, str(page), "exec"), vars(module))
        elif language == "console":
            assert body.startswith("$ inducement")
            run_console(cli, body)
        elif language == "toml":
            tomllib.loads(body)
    pyplot.close("all")


def test_ci_runs_the_readme_test_command():
    readme = (ROOT / "README.md").read_text("utf-8")
    command = next(line for line in readme.splitlines() if "bin/pytest" in line)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
