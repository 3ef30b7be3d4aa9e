"""Each public function's docstring has arguments and an example, and the examples run."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import inducement
from inducement import envs

PUBLIC = {name: getattr(inducement, name) for name in inducement.__all__}
PUBLIC |= {name: getattr(envs, name) for name in envs.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
PLAYERS = {
    name: getattr(module, name)
    for module in (inducement.rules, inducement.strategies)
    for name in module.__all__
}
EXAMPLES = [
    test
    for name, each in (PUBLIC | PLAYERS).items()
    if not inspect.ismodule(each)
    for test in doctest.DocTestFinder().find(each, name, globs={"inducement": inducement})
    if test.examples
]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_takes_and_gives(name):
    function = FUNCTIONS[name]
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert "Example:" in text
    assert [x for x in signature.parameters if not re.search(rf"^ +\**{x}:", text, re.M)] == []
    assert re.search("Returns:|Yields:", text) or signature.return_annotation in (None, "None")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0


def test_the_reference_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs/reference/api.md").read_text("utf-8")
    listed = set(re.findall(r"^::: inducement\.(?:envs\.)?(\w+)$", page, re.M))
    assert listed == set(PUBLIC)
