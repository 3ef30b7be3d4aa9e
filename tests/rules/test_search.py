import pytest

from inducement import InputError, audit, load
from inducement.rules import UCB, HighXOfY
from inducement.solvers.search import solver
from inducement.strategies import ForwardLooking


@pytest.mark.slow
def test_search_finds_the_exact_gain_and_no_more():
    scenario = load(horizon=100)
    line_up = {"rules": ["etc", "bayes"], "strategies": ["impatient", "patient"]}
    searched = audit(scenario, method="search", runs=50_000, **line_up)
    for truth, found in zip(audit(scenario, **line_up).rows, searched.rows, strict=True):
        gain, error = truth.values["agent_gain"], found.stderrs["agent_gain"]
        assert found.method == "searched"
        assert 0.95 * gain < found.values["agent_gain"] < gain + 3 * error


@pytest.mark.slow
def test_a_baseline_is_gamed_and_curves_do_not_search_again(monkeypatch):
    result = audit("demand-response", rules=[HighXOfY(x=4, y=8)], strategies="patient", runs=512)
    (found,) = result.rows
    # Adding e to every reading earns 2e a round and costs 1.25e², so 0.8 until the end nears.
    assert found.values["agent_gain"] > 0.75
    assert "at least" in " ".join(result.report().findings)
    monkeypatch.setattr(solver, "search", pytest.fail)
    assert result.curves.principal_cost.mean() == pytest.approx(found.principal_cost, rel=0.05)


@pytest.mark.slow
def test_evolution_steers_a_bandit():
    # A baseline that costs her nothing when he behaves, and much when he does not.
    scenario = load("demand-response").set({"principal.cost": "(baseline - meter)^2"})
    rule = UCB(grid={"need": [14, 20, 26]})
    (found,) = audit(scenario, rules=[rule], strategies="patient", runs=512).rows
    assert found.values["agent_gain"] > 5 * found.stderrs["agent_gain"] > 0


@pytest.mark.slow
def test_a_runaway_gain_is_reported_as_unbounded():
    # Here the reward for a high baseline grows faster than the discomfort of raising it.
    cost = "(need - ordinary_use)^2 + (need - event_use)^2 - 3*baseline^2"
    scenario = load("demand-response").set({"agent.cost": cost})
    (found,) = audit(scenario, rules=[HighXOfY(x=4, y=8)], strategies="patient", runs=512).rows
    assert (found.method, found.is_bounded) == ("searched", False)


def test_too_long_a_search_is_refused():
    with pytest.raises(InputError, match="Shorten the horizon"):
        audit(load(horizon=10**5), rules=[UCB()], strategies=[ForwardLooking()])
