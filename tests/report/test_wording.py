"""Labels, payoffs, the opening sentences and LaTeX."""

import pickle
import random
import re

import jax
import matplotlib.figure
import matplotlib.text
import pandas as pd
import pytest

import inducement
from inducement.report.content import Estimate, Table
from inducement.report.glossary import Glossary
from inducement.report.latex import render_latex
from inducement.report.voice import Voice
from inducement.spec.payoffs import in_costs

LABELS = {"principal": "the firm", "agent": "an employee", "round": "hour"}
MODEL_NOUN = re.compile(r"(?<![\w.\-=\[])(principal|agent|round)s?\b(?![.\-=\]]\w)", re.IGNORECASE)
SALES = pd.DataFrame(
    {"agent": ["agent 1", "agent 2", "b"] * 2, "round": [1, 1, 1, 2, 2, 2]}
    | {"sales": [900.0, 1100, 1000, 950, 90_000, 1020]}
)


def flowing(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The principal pays an agent 3 a round.", "The firm pays an employee 3 an hour."),
        ("Agents' rounds; the agent's round", "Employees' hours; the employee's hour"),
        ("principal cost, per agent and round", "firm cost, per employee and hour"),
        ("A round is rounded", "An hour is rounded"),
        ("Set principal.slope, [agent], --first-round or --column round=DAY", None),
        ("See `agent`, \"any-round\", 'the agent' and logs/round.csv", None),
        ("Use last round.", None),
    ],
)
def test_only_our_own_nouns_are_replaced(text, expected):
    assert Glossary(LABELS, ["last round"])(text) == (expected or text)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"principal": "Medicare"}, "Medicare's agents, an agent"),
        ({"principal": "utility", "agent": "utility"}, "The utility's utilities, a utility"),
        ({"agent": "a salesperson"}, "The principal's salespeople, a salesperson"),
        ({"agent": "an MP"}, "The principal's MPs, an MP"),
        ({"agent": "child", "agents": "children"}, "The principal's children, a child"),
    ],
)
def test_articles_and_plurals(labels, expected):
    assert Glossary(labels)("The principal's agents, an agent") == expected


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("$k", "-$1,200k ± $30k"), ("€", "-€1,200 ± €30"), ("kWh", "-1,200 ± 30 kWh")],
)
def test_units(unit, expected):
    assert Voice({"labels": {"unit": unit}}).amount(-1200.0, 4, 30.0) == expected


@pytest.mark.parametrize(
    ("payoffs", "cost", "expected"),
    [
        ([], 0.11017, "costs the principal $0.11017 ± $0.00009"),
        ([], -0.11017, "gains the principal $0.11017 ± $0.00009"),
        (["principal"], 0.11017, "loses the principal $0.11017 ± $0.00009"),
        (["principal"], -0.11017, "gives the principal a profit of $0.11017 ± $0.00009"),
    ],
)
def test_the_verb_carries_the_sign(payoffs, cost, expected):
    assert Voice({"labels": {"unit": "$"}, "payoffs": payoffs}).brings(cost, 9.2e-5) == expected


def test_a_payoff_is_minus_the_cost_for_any_formula():
    rng = random.Random(0)

    def formula(depth):
        if not depth:
            return rng.choice(["z", "2", "0.5"])
        forms = ["{} + {}", "{} - {}", "({})*({})", "-{} - ({})", "({} > {})", "max({}, {})^2"]
        return rng.choice(forms).format(formula(depth - 1), formula(rng.randrange(depth)))

    def value(text):
        return inducement.load("prototype", beta=text.replace("z", "1.7")).parameters

    for payoff in (formula(3) for _ in range(40)):
        cost = in_costs({"agent": {"payoff": payoff}})["agent"]["cost"]
        assert value(cost)["beta"] == pytest.approx(-value(payoff)["beta"]), payoff


def test_payoffs_change_the_words_and_not_the_json():
    stated = inducement.load("sales-quota")
    costs = {"principal.cost": "bonus - margin*sales", "agent.cost": "effort^2/(2*ease) - bonus"}
    plain = stated.set(costs | {"agent.outside_cost": -20, "labels": {}})
    with_payoffs, with_costs = inducement.audit(stated), inducement.audit(plain)
    assert with_payoffs.to_dict()["results"] == with_costs.to_dict()["results"]
    profit = -with_costs.rows[0].principal_cost
    assert with_payoffs.report().tables[0].columns["firm profit"][0] == profit > 0
    assert "a profit of $381k per rep and year" in flowing(with_payoffs)
    assert "gains the principal 381 per agent and round" in flowing(with_costs)
    assert with_payoffs.plot().get_xlabel() == r"firm's profit per year, \$k"
    assert "payoff" not in plain.to_toml()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"principal.payoff": "margin*sale"}, "principal.payoff: .*'sale'"),
        ({"agent.outside_payoff": "effort"}, "agent.outside_payoff: "),
        ({"labels.agent": ""}, "labels.agent: give from 1 to 40"),
        ({"labels.rund": "year"}, "labels.rund: unknown key.*'round'"),
    ],
)
def test_mistakes_name_the_key_as_written(change, message):
    with pytest.raises(inducement.InputError, match=message):
        inducement.load("sales-quota", change)


def test_a_side_states_one_of_the_two():
    tables = inducement.load("sales-quota").written
    tables["agent"]["cost"] = "effort^2"
    with pytest.raises(inducement.InputError, match=r"agent\.payoff: this is minus agent\.cost"):
        inducement.from_formulas(**tables)


def _fit():
    options = {"rules": "slow", "strategies": "myopic", "runs": 200, "paths": 200}
    log = inducement.audit("sales-quota", method="simulate", **options).log()
    return inducement.fit("sales-quota", log, rule="slow")


@pytest.mark.parametrize(
    "make",
    [
        lambda: inducement.audit("two-plans"),
        lambda: inducement.solve("sales-quota"),
        lambda: inducement.design("sales-quota", "patient", linear=False),
        lambda: inducement.sweep("sales-quota", {"ease": [500, 600]}, progress=False),
        lambda: inducement.next_contracts(
            "sales-quota", SALES.replace("agent ", "", regex=True), rule="slow"
        ),
        _fit,
    ],
    ids=["audit", "solve", "design", "sweep", "next", "fit"],
)
def test_every_sentence_heading_and_axis_has_the_labels(make):
    result = make()
    texts = [repr(result)]
    for figure in result.figures():
        figure.draw(canvas := matplotlib.figure.Figure())
        texts += [figure.caption, *(x.get_text() for x in canvas.findobj(matplotlib.text.Text))]
    assert not [text for text in texts if MODEL_NOUN.search(text)]
    opening = result.report().opening
    assert len(opening) == 3 and opening[2].startswith("The main risk is")
    assert flowing(result).split("= ", 1)[1].startswith(flowing(opening[0]))


def test_the_opening_follows_the_table():
    result = inducement.audit("shared-savings")
    costs = result.table.query("strategy == 'patient'").set_index("rule").principal_cost
    best, second = costs.sort_values().index[:2]
    decision, size, _ = result.report().opening
    assert decision.startswith(f"Choose {best}:")
    assert f"${costs[best]:,.0f} per provider" in size and size.endswith(f"rule, {second}.")


def test_a_rule_that_loses_its_agents_is_not_recommended():
    opening = inducement.audit(inducement.load("sales-quota", on_target=20)).report().opening
    assert opening[0].startswith("None of the 5 rules keeps 95% of reps")
    assert "losing reps" in opening[2]


def test_next_puts_what_needs_attention_before_its_rows():
    text = flowing(inducement.next_contracts("sales-quota", SALES, rule="slow"))
    places = [text.index(x) for x in ("Before announcing", "Held back", "--accept", "Years seen")]
    assert places == sorted(places)
    assert "No contract for agent 2. See agent 2's" in text


def test_a_sweep_resumes_under_other_labels_and_keeps_its_own(tmp_path):
    grid, scenario = {"ease": [500, 600]}, inducement.load("sales-quota")
    inducement.sweep(scenario, grid, out=tmp_path, progress=False)
    renamed = inducement.sweep(scenario.set({"labels.agent": "clerk"}), grid, out=tmp_path)
    assert "patient clerks" in flowing(renamed)
    assert "patient reps" in flowing(inducement.Sweep.open(tmp_path))


def test_latex_keeps_users_text_as_text():
    table = Table("a\nb", {"rule %": [r"\input{x}_&$", "[b]"], "x": [Estimate(-1.5, 0.1), None]})
    assert render_latex(table).splitlines() == [
        "% a b",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"rule \% & x \\",
        r"\midrule",
        r"\textbackslash{}input\{x\}\_\&\$ & $-$1.50 $\pm$ 0.10 \\",
        r"{[}b] & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_latex_from_the_command_line(cli):
    assert cli("audit", "--latex").out.strip() == inducement.audit().to_latex()
    assert "Give one" in cli("audit", "--latex", "--json").err
    with pytest.raises(inducement.InputError, match="no such table"):
        inducement.audit().to_latex("Costs")


def test_outcomes_by_name_and_by_place():
    scenario = inducement.load("shared-savings")

    def outcomes(ease):
        rule, strategy = scenario.rules["slow"], scenario.strategies["myopic"]
        return inducement.expected_costs(scenario.set(ease=ease).game, rule, strategy).outcomes

    found = pickle.loads(pickle.dumps(outcomes(600)))
    assert found["real_saving"] == found[1] == pytest.approx(0.5 * 600)
    assert list(dict(found)) == ["payer_spending", "real_saving"]
    with inducement.float64():
        assert jax.jit(outcomes)(400.0)["real_saving"] == pytest.approx(200)


@pytest.mark.parametrize("size", [(3, 2.5), (8, 5)])
def test_a_legend_stays_inside_the_axes_that_it_is_given(size):
    figure = matplotlib.figure.Figure(figsize=size)
    ax = inducement.audit().plot(figure.subplots())
    figure.draw_without_rendering()
    corners = ax.get_legend().get_window_extent().corners()
    assert ax.get_window_extent().count_contains(corners) == 4
