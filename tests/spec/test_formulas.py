import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inducement
from inducement import InputError
from inducement.spec.formulas import Scope
from inducement.spec.polynomials import polynomial


def expanded(formula, variables, **parameters):
    scope = Scope(parameters, variables)
    return polynomial(scope.formula(formula), scope.values.get)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2*3^2", 18),
        ("2^-1", 0.5),
        ("2**3", 8),
        ("8/4/2", 1),
        ("1 - 2 - 3", -4),
        ("1e3 + .5 + 1_000", 2000.5),
        ("sqrt(3) − 1", math.sqrt(3) - 1),
        ("max(1, min(5, 3)) × abs(-2)²", 12),
        ("lambda + E + I + gamma + θ", 15),
        ("twice\n + 1", 3),
    ],
)
def test_numbers(formula, value):
    names = {"lambda": 1, "E": 2, "I": 3, "gamma": 4, "θ": 5, "twice": "2*lambda"}
    assert Scope(names).number(formula) == pytest.approx(value)


linear = st.recursive(
    st.sampled_from(["x", "y", "2", "0.5", "k"]),
    lambda part: st.one_of(
        st.builds("({} + {})".format, part, part),
        st.builds("({} - k*{})".format, part, part),
        st.builds("-{}/3".format, part),
    ),
    max_leaves=6,
)


@settings(max_examples=100)
@given(linear, linear, linear)
def test_expansion_agrees_with_python(first, second, third):
    formula, point = f"({first})*({second}) - ({third})**2", {"x": 1.3, "y": -0.7}
    terms = expanded(formula, point, k=1.7)
    value = sum(c * np.prod([point[name] for name in names]) for names, c in terms.items())
    assert value == pytest.approx(eval(formula, {"k": 1.7, **point}), abs=1e-10)


@settings(max_examples=500)
@given(st.text("xk029.e+-*/^(), _'²sqrt", max_size=12))
def test_any_text_is_a_polynomial_or_a_clear_error(text):
    try:
        terms = expanded(text, ["x"], k=-2)
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert all(math.isfinite(value) and len(names) <= 2 for names, value in terms.items())


def test_a_long_sum_needs_no_deep_recursion():
    assert expanded(" + ".join(["x^2"] * 5000), ["x"]) == {("x", "x"): 5000}


@pytest.mark.parametrize(
    ("declared", "used"),
    [
        ("प्रयास", "प्रयास"),
        ("e\u0301lan", "e\u0301lan"),
        ("e\u0301lan", "\u00e9lan"),
        ("แรงงาน็", "แรงงาน็"),
    ],
)
def test_a_name_may_be_in_any_alphabet_and_spelling(declared, used):
    def table(declared, used):
        scenario = inducement.from_formulas(
            horizon=3,
            types={"talent": {"mean": 5, "sd": 2}},
            signals={"output": {"value": f"talent+{used}", "noise_sd": 3}},
            principal={"actions": ["wage"], "cost": f"(wage−talent−{used})²", "slope": 0},
            agent={"actions": [declared], "cost": f"{used}×{used}/2 - wage"},
        )
        return inducement.audit(scenario, rules="bayes").table

    assert table(declared, used).equals(table("effort", "effort"))
