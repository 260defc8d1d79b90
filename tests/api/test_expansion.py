"""`propagate` with `order` and `ntk`, and the topics that print the same recursions."""

import json
import math
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy
from flint import fmpq, fmpq_poly
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym import InputError, derive, propagate


def mean_moment(power, width, neuron):
    """E (a mean of `width` independent terms)^power, exactly, from one term's moments."""
    generating = fmpq_poly([fmpq(neuron(k), math.factorial(k)) for k in range(power + 1)])
    found = generating.pow_trunc(width, power + 1)[power] * math.factorial(power)
    return Fraction(int(found.p), int(found.q)) / width**power


def gaussian(power):
    return math.prod(range(1, power, 2))


def relu_moment(power, width, depth):
    return mean_moment(power, width, lambda k: 2**k * gaussian(2 * k) // 2 if k else 1) ** depth


def square_moment(power, width, depth):
    """With C_W = 1/3, the next variance is the square of this one times a mean of z⁴/3."""
    own = mean_moment(power, width, lambda k: gaussian(4 * k)) / 3**power
    return own * square_moment(2 * power, width, depth - 1) if depth > 1 else own


def cumulant(k, moment):
    return moment(k) - sum(math.comb(k - 1, i - 1) * cumulant(i, moment) * moment(k - i) for i in range(1, k))


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("name", "cw", "moment", "depth"), [("relu", 2, relu_moment, 6), ("x^2", "1/3", square_moment, 4)]
)
def test_what_remains_falls_as_the_next_power_of_the_width(name, cw, moment, depth, order):
    series = propagate(name, cw=cw, depth=depth, order=order).cumulants
    widths = (2_000, 4_000) if name == "relu" else (400_000, 800_000)
    for k in range(2 if name == "relu" else 1, order + 2):  # ReLU's mean is exact.
        # The coefficients are fractions with powers of 3 below, which a double's rounding would hide.
        terms = [(j, Fraction(series[f"{k}_{j}"][-1])) for j in range(max(k - 1, 1), order + 1)]
        exact = [(j, Fraction(round(value * 3 ** (2 * j)), 3 ** (2 * j))) for j, value in terms[:-1]] + terms[-1:]
        left = [
            cumulant(k, lambda power, n=n: moment(power, n, depth)) - (k == 1) - sum(c / n**j for j, c in exact)
            for n in widths
        ]
        assert math.log2(left[0] / left[1]) == pytest.approx(order + 1, abs=0.05)


def test_critical_relu_is_exact():
    result = propagate("relu", cw=2, depth=4, order=3, ntk=True, weight_rate=1, bias_rate=0)
    assert result.cumulants["4_3"].tolist() == [0, 558, 9396, 38514, 99912]
    assert result.cumulants["2_3"].tolist() == [0, 0, 0, 125, 500]
    assert not result.cumulants["1_3"].any() and not result.ntk_statistics.shift.any()
    assert result.ntk.tolist() == [0.5, 1, 1.5, 2, 2.5]
    assert result.ntk_statistics.A.tolist() == [0, 2, 9.5, 26, 55]
    assert result.accuracy.kind == "exact"


def test_tanh_and_gelu_against_independent_values():
    tanh = propagate("tanh", depth=6, order=3).cumulants
    last = [tanh[key][-1] for key in ("1_1", "1_3", "2_2", "3_3", "4_3")]
    assert last == pytest.approx(
        [-0.08891554788636, 0.00881711178295, -0.02661312593457, -0.01914982185399, 0.012742142081], rel=1e-9
    )
    gelu = propagate("gelu", cw="1.98305826", depth=3, variance=1.25, ntk=True, weight_rate=1, bias_rate=0)
    last = [gelu.ntk[-1], *(each[-1] for each in vars(gelu.ntk_statistics).values())]
    assert last == pytest.approx(
        [1.734580614756, 1.423048518877, 36.79136489243, 6.048148899516, 21.98666529009, 6.138027260325], rel=1e-10
    )


@settings(max_examples=12)
@given(st.sampled_from(["tanh(x)", "gelu(x)", "elu(x)", "sign(x) + x/2"]), st.integers(1, 5), st.integers(0, 3))
def test_scaling_the_input_scales_each_cumulant_by_its_degree(formula, scale, bias):
    plain = propagate(formula, cw=1.5, cb=bias, depth=3, order=2)
    squared = scale * scale
    shrunk = formula.replace("x", f"(x/{scale})")
    scaled = propagate(shrunk, cw=1.5 * squared, cb=bias * squared, variance=squared, depth=3, order=2)
    assert plain.cumulants["2_1"] == pytest.approx(plain.vertex, rel=1e-12)
    for key, values in plain.cumulants.items():
        assert scaled.cumulants[key] == pytest.approx(values * squared ** int(key[0]), rel=1e-9, abs=1e-11)


def test_default_rates_give_the_ntk_of_gram():
    cw, cb = [1.5, 2, 0.7, 1.1], [0.1, 0, 0.3, 0.2]
    matrices = eftsym.gram("tanh", np.array([[1.0, 1.0]]), depth=3, cw=cw, cb=cb, ntk=True)
    result = propagate("tanh", cw=cw, cb=cb, variance=1.6, depth=3, ntk=True)
    assert result.ntk[-1] == pytest.approx(matrices.ntk[0, 0], rel=1e-11)


def test_rates_by_layer():
    # Each layer of critical ReLU adds λ_b + λ_W K/2.
    rates = {"weight_rate": [2, 4, 6], "bias_rate": "1,0,10"}
    assert propagate("relu", cw=2, depth=2, ntk=True, **rates).ntk.tolist() == [2, 4, 17]
    assert propagate("relu", cw=2, depth=3, ntk=True, **rates).ntk.tolist() == [2, 4, 6, 19]


def test_a_moment_that_diverges_is_named_with_its_order():
    result = propagate("exp(x^2/10)", cw=0.5, depth=2, order=3)
    assert result.cumulants["3_2"].tolist() == [0, math.inf, None]
    assert result.cumulants["2_1"] == pytest.approx(result.vertex, rel=1e-12)
    assert "E σ⁶ diverges" in result.notes[0] and "order 1/n²" in result.notes[0]
    assert "NaN" not in json.dumps(result.to_dict())


@pytest.mark.parametrize(("formula", "words", "is_finite"), [("step", "σ′²", False), ("abs(x)^0.7", "σ′⁴", True)])
def test_a_slope_that_is_too_rough(formula, words, is_finite):
    result = propagate(formula, depth=2, ntk=True)
    assert words in result.notes[0]
    assert np.isfinite(result.ntk[-1]) == is_finite == (result.ntk_statistics.F[-1] is not None)
    assert result.ntk_statistics.A[-1] == result.ntk_statistics.B[-1] == math.inf


def test_a_dying_signal_keeps_its_digits():
    result = propagate("tanh", cw=0.01, depth=400, order=2, variance="1e-30")
    ratio = sympy.Float(result.cumulants["2_2"][-1]) / sympy.Float(result.variance[-1]) ** 2
    assert float(ratio) == pytest.approx(4 * math.comb(400, 2), rel=1e-8)  # It is linear: (1 + 2/n)^L.


@pytest.mark.parametrize("options", [{"depth": 0}, {"depth": 2, "variance": 0}, {"depth": 2, "cw": 0, "cb": 1}])
def test_without_randomness_every_cumulant_is_zero(options):
    result = propagate("tanh", order=2, ntk=True, **options)
    assert not any(values.any() for values in result.cumulants.values())
    assert not result.notes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"order": 7}, "from 1 to 6"),
        ({"order": 0}, "from 1 to 6"),
        ({"weight_rate": 1}, "no effect"),
        ({"ntk": True, "bias_rate": -1}, "learning rate"),
        ({"ntk": True, "weight_rate": [1, 2]}, "each of the 3 layers"),
        ({"ntk": True, "weight_rate": 1, "cw": 0}, "no input"),
        ({"order": 2, "network": "resnet"}, "plain stack"),
        ({"order": 2, "jacobian": True, "weights": "orthogonal"}, "Gaussian weights"),
        ({"jacobian": True, "weights": "uniform"}, "gaussian or orthogonal"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        propagate("tanh", depth=3, **options)


@pytest.mark.parametrize(("formula", "variance"), [("gelu", 2), ("relu", None), ("x + x^2", None), ("elu", 2)])
def test_the_printed_recursion_takes_one_layer_to_the_next(formula, variance):
    # A C_W and C_b for which layer 1 has the variance 2 again.
    second = propagate(formula, depth=1, variance=2).variance[1]
    options = {"cw": Fraction(1 / second), "cb": 1, "variance": 2, "depth": 2, "order": 2, "ntk": True}
    result = propagate(formula, **options, weight_rate=0.7, bias_rate=0.2)
    columns = {f"K_{key}": values for key, values in result.cumulants.items()} | vars(result.ntk_statistics)
    columns |= {"Theta": result.ntk, "V": result.vertex, "m": result.cumulants["1_1"]}
    at = {name: values[1] for name, values in columns.items()}
    at |= {"K": 2, "C_W": 1 / second, "lambda_W": 0.7, "lambda_b": 0.2}
    cumulants, ntk = (derive(topic, formula, variance=variance) for topic in ("cumulants", "ntk"))
    printed = {f"K_{key}": cumulants[f"cumulant_{key}"] for key in result.cumulants}
    printed |= {name: ntk[name] for name in vars(result.ntk_statistics)} | {"Theta": ntk["ntk"]}
    for name, expression in printed.items():
        value = expression.subs({sympy.Symbol(key): each for key, each in at.items()})
        assert float(value) == pytest.approx(columns[name][2], rel=1e-10, abs=1e-13), name


def test_derive_leaves_out_what_diverges_and_refuses_a_high_order():
    page = derive("cumulants", "exp(x^2/10)")
    assert "cumulant_2_1" in list(page) and not {"cumulant_3_2", "cumulant_2_2"} & set(page)
    assert re.search(r"E σ(\^6|⁶) diverges, so the expansion fails at the order 1/n(\^2|²)", page.notes[-1])
    assert "ntk" not in list(derive("ntk", "a*sign(x)"))
    with pytest.raises(InputError, match="from 1 to 6"):
        derive("cumulants", order=7)


def test_a_case_of_the_parameters_is_stated():
    page, a = derive("cumulants", "max(x, a*x)"), sympy.Symbol("a")
    assert page.assumptions == ["a < 1"]
    assert sympy.expand(page["moment_4_0"] - 3 * (1 + a**4) * sympy.Symbol("K") ** 2 / 2) == 0


def test_the_derivatives_of_long_closed_forms_are_formulas_too():
    closed, numbers = derive("cumulants", "elu"), derive("cumulants", "elu", variance=3)
    for name in ("c_1_4", "c_2_2", "c_3_0"):
        assert float(closed[name].subs("K", 3).evalf(30)) == pytest.approx(float(numbers[name]), rel=1e-15)


def test_a_variance_at_which_a_moment_diverges_is_named_as_the_cause():
    with pytest.raises(eftsym.UndecidedError, match="E σ⁴ diverges"):
        derive("vertex", "exp(x^2/10)", variance=2)
    with pytest.raises(InputError, match="E σ² diverges"):
        derive("cumulants", "exp(x^2/10)", variance=3)
    assert not {"vertex", "variance_shift", "shift", "F"} & set(derive("ntk", "exp(x^2/5)"))
