import math

import numpy as np
import pytest

from inducement.report.content import Estimate
from inducement.report.numbers import format_column, format_number


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (1.30561, "1.306"),
        (11372.67, "11,373"),
        (0.5, "0.5"),
        (100.0, "100"),
        (9.99996, "10"),
        (-0.0, "0"),
        (0.000123456, "0.0001235"),
        (-1.5e-12, "-1.5e-12"),
        (1e20, "1e+20"),
        (np.int64(10**7), "10,000,000"),
        (np.float32(0.25), "0.25"),
        (-math.inf, "-∞"),
        (math.nan, "–"),
    ],
)
def test_number_in_a_sentence(number, text):
    assert format_number(number) == text


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        ([1.30561, 0.95, None], ["1.3056", "0.9500", "–"]),
        ([11372.671, 1.3056], ["11,372.67", "1.31"]),
        ([1.0, -1e-16, -0.0], ["1.0000", "0.0000", "0.0000"]),
        ([1.0, -2e-9], ["1.000000", "-2.00e-09"]),
        ([1.3056e-12, 0.0], ["1.3056e-12", "0"]),
        ([1.6e17, 1.641], ["1.6000e+17", "1.6410e+00"]),
        ([1, np.int32(20000)], ["1", "20,000"]),
        ([math.nan, math.inf, "unbounded", True], ["–", "∞", "unbounded", "True"]),
        ([Estimate(1.23412, 0.0052)], ["1.2341 ± 0.0052"]),
        ([Estimate(0.4512, 0.12, at_least=True)], ["≥ 0.45 ± 0.12"]),
        ([Estimate(-0.0001, 0.05)], ["0.000 ± 0.050"]),
        ([Estimate(1.5, 0.005), 2.0], ["1.5000 ± 0.0050", "2.0000         "]),
    ],
)
def test_column(cells, texts):
    assert format_column(cells) == texts


@pytest.mark.parametrize("power", range(-12, 13))
def test_columns_line_up_and_read_back_at_any_scale(power):
    random = np.random.default_rng(power + 12)
    values = random.choice([-1, 1], 8) * 10 ** (power + random.uniform(0, 1.5, 8))
    texts = format_column(values)
    assert [float(text.replace(",", "")) for text in texts] == pytest.approx(values, 5e-3, 0)
    assert len({len(text.partition(".")[2]) for text in texts}) == 1
    assert max(map(len, texts)) <= 12
    for value in values:
        assert float(format_number(value).replace(",", "")) == pytest.approx(value, 5e-4, 0)


def test_no_number_or_standard_error_passes_for_zero():
    random = np.random.default_rng(0)
    for _ in range(300):
        values = 10 ** (random.uniform(-12, 12) + random.uniform(-3, 3, 4))
        cells = [Estimate(value, value * 10 ** random.uniform(-5, 1)) for value in values]
        for cell, text in zip(cells, format_column(cells), strict=True):
            value, stderr = map(float, text.replace(",", "").split("±"))
            assert value == pytest.approx(cell.value, 0.05, cell.stderr / 2)
            assert stderr == pytest.approx(cell.stderr, 0.5, 0)


def test_a_zero_with_a_tiny_error_does_not_add_decimals():
    cells = [Estimate(-6e-11, 3e-10), Estimate(21.506, 0.05)]
    assert format_column(cells) == ["0.000 ± 0.000", "21.506 ± 0.050"]
