import json
import math

import numpy as np
import pytest

import eftsym


def test_table_4_of_spectral_complexity():
    table = eftsym.spectrum("tanh", depth="1, 40,100", lmax=1, alpha="0.5,0.01")
    assert [each.support for each in table.results] == [(1, 3), (15, 127), (2215, 17269)]
    assert table.to_dict()["results"][2]["dimension"] == [4910656, 298252900]
    assert "298,252,900" in str(table)


def test_dimension_is_an_exact_integer_or_its_text():
    assert eftsym.spectrum("tanh", depth=6, dim=783, alpha=0.01).dimension == (54481667886692711938371631655781491,)
    huge = json.loads(json.dumps(eftsym.spectrum("step", depth=1, dim=10**6, alpha=0.004).to_dict()))
    assert len(huge["dimension"][0]) > 4300


def test_digits_are_strings():
    masses = eftsym.spectrum("relu", depth=1, lmax=3, digits=30).to_dict()["mass"]
    assert masses == ["0.375" + "0" * 27, "0.5" + "0" * 29, "0.1171875" + "0" * 23, "0"]


@pytest.mark.parametrize(
    ("formula", "depth", "bias", "first"),
    [("step", 0, 0.25, 0.75), ("2*x", 2, 0.5, 0.125), ("3", 1, 0, 0), ("relu", 4, 1, 0)],
)
def test_networks_that_never_bend(formula, depth, bias, first):
    law = eftsym.spectrum(formula, depth=depth, bias=bias, lmax=2, alpha=0.125)
    assert (law.mass.tolist(), float(law.tail), law.support) == ([1 - first, first, 0], 0, (int(first > 0.125),))
    assert eftsym.moments(formula, depth=depth, bias=bias).moments.tolist() == [first] * 4


def test_a_tie_is_reported():
    law = eftsym.spectrum("relu", depth=1, alpha=0.125)
    assert (law.support, law.support_at_most) == ((1,), (2,))
    assert "to within its error" in " ".join(str(law).split())


def test_infinite_moments_come_with_the_reason():
    result = eftsym.moments("relu", depth=[1, 50], dim=3).to_dict()["results"][1]
    assert result["moments"] == [pytest.approx(0.102440663489), pytest.approx(2.79511867302), "inf", "inf"]
    assert "σ′ is not continuous at x = 0" in result["infinite_because"]
    assert eftsym.moments("elu", depth=2).infinite_because is None


def test_values_past_a_double_are_decimal_strings():
    result = eftsym.moments("exp(x/2)", depth=1000, order=1)
    assert result.derivatives[0].startswith("8.70980981621721") and result.derivatives[0].endswith("e-603")  # 4^−1000
    assert eftsym.spectrum("exp(x/2)", depth=1000).mass[1].endswith("e-603")


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        *[("depth", each) for each in (-1, "", "1,,2", "2.5", [], [1, 10**6], 1.5, None, True)],
        *[("alpha", each) for each in (0, 1, "0.1,-1", math.nan)],
        *[("dim", 0), ("dim", 2.5), ("lmax", -1), ("lmax", 10**7)],
    ],
)
def test_bad_input_names_its_argument(flag, value):
    with pytest.raises(eftsym.InputError, match=f"`{flag}`"):
        eftsym.spectrum("relu", **{"depth": 1, flag: value})


def test_plots_draw_the_numbers(tmp_path):
    law = eftsym.spectrum("relu", depth=[1, 5], lmax=4, plot=tmp_path / "law.svg")
    degrees, logs = law.plot().axes[0].lines[0].get_data()
    assert (list(degrees), 10 ** logs[2]) == ([0, 1, 2, 4], pytest.approx(15 / 128))
    assert (tmp_path / "law.svg").read_text().startswith("<?xml")
    depths, logs = eftsym.moments("exp(x)", depth=12, dim=1).plot().axes[0].lines[1].get_data()
    assert 10**logs == pytest.approx(1 + 3 * np.asarray(depths))
