"""The spectral law at infinite depth, against exact spectra at large depth and against closed forms."""

import json
import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi

import eftsym
from eftsym.core.errors import InputError, UndecidedError
from eftsym.theory.sphere.deep import growth

SHARES = [0.5, 0.1, 0.01]


def at(formula, depth):
    return float(sympy.sympify(formula).subs("L", depth))


def limit(formula, **options):
    return eftsym.spectrum(formula, depth="inf", **options)


def misfit(formula, bias, dim, depth):
    """The relative errors of the survival and of the supports that the limit law gives at this depth."""
    law, exact = limit(formula, bias=bias, dim=dim), {"bias": bias, "dim": dim, "depth": depth, "lmax": 0}
    alive = float(eftsym.spectrum(formula, **exact).tail)
    supports = np.array(eftsym.spectrum(formula, alpha=[alive * share for share in SHARES], **exact).support)
    degrees = supports if dim == "inf" else np.sqrt((supports + 0.5) * (supports + dim - 0.5))
    return np.abs([alive / at(law.survival, depth) - 1, *(degrees / (at(law.scale, depth) * law.quantile) - 1)])


@pytest.mark.parametrize(
    ("formula", "bias", "dim", "depth", "error"),
    [
        ("tanh(3*x)", 0.1, 3, 45, 2e-6),  # A bias, and a limit correlation that is not 0.
        ("sin(3*x)", 0, 1, 13, 3e-6),  # Odd degrees only.
        ("hardtanh", 0, 5, 100, 5e-6),  # An infinite κ″(1).
        ("elu", 0, 2, 900, 3e-7),
        ("x^2", 0, "inf", 26, 1e-3),
    ],
)
def test_high_disorder_is_the_limit_of_exact_spectra(formula, bias, dim, depth, error):
    """Each error is about two degrees in the smallest support, or what the depth has yet to settle."""
    assert misfit(formula, bias, dim, depth).max() < error


@pytest.mark.parametrize(("formula", "bias", "dim"), [("relu", 0, 2), ("abs", 0, 1), ("x^2", "1/4", "inf")])
def test_exact_sparse_spectra_approach_the_limit(formula, bias, dim):
    """What remains is of order ln(L)/L."""
    shallow, deep = (misfit(formula, bias, dim, depth).max() for depth in (125, 1000))
    assert deep < min(0.12, shallow / 4)


@pytest.mark.parametrize(("formula", "bias", "dim"), [("relu(x)^2", "1/4", 2), ("abs(x)^(5/4)", "1/25", 3)])
def test_other_sparse_laws_are_near_exact_spectra(formula, bias, dim):
    """Their corrections have both signs and show no rate yet. One degree is 4% of the smallest support."""
    assert misfit(formula, bias, dim, 2000).max() < 0.04


@pytest.mark.parametrize(("formula", "bias", "dim"), [("relu", 0.1, 2), ("cos(x)", 0, 1), ("sigmoid", 0, "inf")])
def test_low_disorder_is_the_limit_of_exact_spectra(formula, bias, dim):
    law, exact = limit(formula, bias=bias, dim=dim), eftsym.spectrum(formula, depth=300, bias=bias, dim=dim)
    alive = at(law.survival, 300)
    assert (law.scale, law.mass[0]) == ("1", 0)
    assert law.mass[1:] == pytest.approx(exact.mass[1:].astype(float) / alive, rel=1e-5, abs=1e-12)
    tails = 1 - np.cumsum(law.mass)
    assert law.quantile.tolist() == [np.argmax(tails <= share) for share in SHARES]


def test_an_even_activation_keeps_its_parity():
    assert not limit("cos(x)").mass[1::2].any()


def test_koenigs_function_in_closed_form():
    """With the bias 3/4, the kernel of x² − 1 is (3 + u²)/4. Iterate it in mpmath, and expand."""

    def koenigs(u):
        gap = (1 - u) / 4
        for _ in range(120):
            gap = gap * (2 - gap) / 4
        return gap * 2**120

    with mpmath.workdps(40):
        series = [float(each) for each in mpmath.taylor(koenigs, 0, 6)]
    law = limit("x^2 - 1", bias=0.75, dim="inf", lmax=6)
    assert at(law.survival, 0) == pytest.approx(series[0], rel=1e-11)
    assert law.mass[1:] == pytest.approx([-each / series[0] for each in series[1:]], rel=1e-10)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from([1, 2, 3, 10, 200]), st.floats(-12, 6))
def test_a_smooth_sparse_law_is_a_bessel_function(dim, logit):
    """For exp(x), W is exponential with the mean 1/2. The stated error must hold too."""
    alpha = 1 / (1 + math.exp(-logit))
    law = limit("exp(x)", dim=dim, alpha=alpha)
    (r,), (error,) = law.quantile, law.accuracy.quantile

    def tail(r):
        return 2 * mpmath.mpf(r) ** (dim / 2) * mpmath.besselk(dim / 2, 2 * r) / mpmath.gamma(dim / 2)

    with mpmath.workdps(30):
        assert tail(r + error) <= alpha <= tail(r - error)
    assert error < 1e-8 * r


def test_the_limit_of_high_dimension_is_that_of_the_branching_process():
    """Yaglom's exponential law for exp(x), and for ReLU the inverse of a Laplace transform."""
    smooth, kinked = (limit(formula, dim="inf") for formula in ("exp(x)", "relu"))
    assert (smooth.scale, smooth.survival, kinked.scale) == ("L", "2/L", "L**2")
    assert smooth.quantile == pytest.approx(-np.log(SHARES) / 2, rel=1e-10)

    def transform(t):
        return (1 + 3 * mpmath.pi / mpmath.sqrt(2 * t)) ** -2 / t

    assert [float(mpmath.invertlaplace(transform, w)) for w in kinked.quantile] == pytest.approx(SHARES, rel=1e-9)


def test_a_high_dimension_approaches_that_limit():
    assert limit("erf", dim=10**6).quantile ** 2 / 10**6 == pytest.approx(limit("erf", dim="inf").quantile, rel=1e-5)


def test_a_hermite_polynomial_has_a_chi_law():
    assert limit("x^3 - 3*x", dim=4).quantile == pytest.approx(chi.isf(SHARES, 4), rel=1e-12)
    assert limit("x^3 - 3*x", dim="inf").quantile.tolist() == [1, 1, 1]


def test_exact_constants_stay_exact():
    law = limit("x^2")
    assert (law.scale, law.survival, law.regime) == ("(4/3)**(L/2)", "1/2", "high-disorder")


def test_longer_steps_give_the_same_law(monkeypatch):
    plain = limit("x + x^3/25")
    monkeypatch.setattr(growth, "_MOST_LAYERS", 0)
    hastened = limit("x + x^3/25")
    assert (np.abs(hastened.quantile - plain.quantile) <= hastened.accuracy.quantile).all()
    assert 1e-10 < max(hastened.accuracy.quantile) < 1e-5


def test_relu6_is_relu_at_the_depth_where_its_excess_tells():
    """dt/dL = δt − a·t^(3/2) ends as ReLU's flow does after 2/δ layers."""
    law, relu, depth = limit("relu6"), limit("relu"), 2 / (float(eftsym.classify("relu6").slope) - 1)
    assert at(law.survival, 0) == pytest.approx(at(relu.survival, depth), rel=1e-5)
    assert (np.abs(law.quantile - depth * relu.quantile) <= law.accuracy.quantile).all()
    assert max(law.accuracy.quantile / law.quantile) < 1e-3


def test_a_sharp_activation_is_followed_on_a_tilted_ray():
    assert misfit("hardtanh(30*x)", 0, 2, 10).max() < 1e-5


@pytest.mark.parametrize(("formula", "bias", "survival"), [("x", 0, 1), ("x", 0.5, 1 / 16), ("x + 1", 0, 1 / 8)])
def test_a_straight_activation_has_one_degree(formula, bias, survival):
    law = limit(formula, bias=bias, lmax=2)
    assert (at(law.survival, 3), law.mass.tolist(), law.quantile.tolist()) == (survival, [0, 1, 0], [1, 1, 1])
    assert float(eftsym.spectrum(formula, depth=3, bias=bias, lmax=0).tail) == pytest.approx(survival)


@pytest.mark.parametrize(("formula", "deep", "shallow"), [("tanh", 300, 160), ("x^2", 200, 100)])
def test_a_support_past_the_limit_is_estimated_by_the_law(formula, deep, shallow):
    """Each further layer multiplies an exact support by √κ′(1)."""
    (known,) = eftsym.spectrum(formula, depth=shallow, lmax=0, alpha=0.01).support
    with pytest.raises(UndecidedError, match="asymptotic estimate") as caught:
        eftsym.spectrum(formula, depth=deep, lmax=0, alpha=0.01)
    expected = known * float(eftsym.classify(formula).slope) ** ((deep - shallow) / 2)
    assert float(caught.value.message.split()[-1]) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize(
    ("formula", "options", "kind", "words"),
    [
        ("step", {}, UndecidedError, r"tends to 0.210167.*ln X_L grows like 2\*\*L"),
        ("sqrt(abs(x))", {}, UndecidedError, "outgrows every exponential"),
        ("tanh", {"alpha": "1e-30"}, UndecidedError, "do not resolve α = 1e-30"),
        ("tanh", {"digits": 30}, UndecidedError, "doubles only"),
        ("tanh", {"bias": 1}, InputError, "random constant"),
        ("2", {}, InputError, "random constant"),
        ("tanh", {"width": 100}, InputError, "leave out `width`"),
        ("tanh", {"network": "mlp"}, InputError, "leave out `network`"),
    ],
)
def test_refusals(formula, options, kind, words):
    with pytest.raises(kind, match=words):
        limit(formula, **options)


@pytest.mark.parametrize("formula", ["exp(x)", "cos(x)", "x"])
def test_the_result_is_json_text_and_a_picture(formula, tmp_path):
    law = eftsym.spectrum(formula, depth=math.inf, alpha=0.5, plot=tmp_path / "law.png")
    assert isinstance(law, eftsym.LimitSpectrum)
    assert json.loads(json.dumps(law.to_dict()))["depth"] == "inf"
    assert law.survival in str(law)
    curve, marked = pickle.loads(pickle.dumps(law)).plot().axes[0].lines
    assert marked.get_xydata().tolist() == [[law.quantile[0], 0.5]]
    assert (np.diff(curve.get_ydata()) <= 0).all()
    assert (tmp_path / "law.png").stat().st_size


def test_an_infinite_depth_stands_alone():
    with pytest.raises(InputError, match="cannot stand in a list"):
        eftsym.spectrum("relu", depth="1,inf")


@pytest.mark.parametrize("rest", ["1e-12", "1e-20"])
def test_a_bias_near_one_costs_no_digits(rest):
    """All gaps are then so small that κ is linear."""
    law = limit("tanh", bias=f"1 - {rest}")
    assert (at(law.survival, 0) / float(rest), law.mass[1]) == pytest.approx((1, 1), rel=1e-11)


def test_a_slowly_settling_law_has_the_coefficients_of_koenigs_function():
    """ReLU's κ is iterated in closed form, and the coefficients come from Cauchy's formula."""
    gaps = 0.99 * (1 - 0.7 * np.exp(2j * np.pi * np.arange(64) / 64))
    gaps = np.append(gaps, 0.99)
    for _ in range(5000):
        angle = 2 * np.arcsin(np.sqrt(gaps / 2))
        series = sum((-1) ** (k + 1) * 2 * k * angle ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(1, 12))
        gaps = 0.99 * (gaps - series / np.pi)
    masses = -np.fft.fft(gaps[:-1] / gaps[-1]).real[1:9] / 64 / 0.7 ** np.arange(1, 9)
    found = eftsym.spectrum("relu", depth="inf", bias=0.01, dim="inf")
    assert found.mass[1:9] == pytest.approx(masses, abs=1e-9)
    assert at(found.survival, 5000) == pytest.approx(gaps[-1].real, rel=1e-8)


def test_a_slowly_settling_law_needs_no_more_than_doubles(monkeypatch):
    """In a high dimension, the power k has the degrees ℓ with ℓ(ℓ + d) near kd."""
    monkeypatch.setattr("eftsym.theory.sphere.law.wide_masses", None)
    found, powers = (eftsym.spectrum("relu", depth="inf", bias=0.01, dim=dim) for dim in (783, "inf"))
    assert found.quantile * (found.quantile + 783) / 783 == pytest.approx(powers.quantile, rel=0.01)
    assert found.accuracy.mass < 1e-10 and not any(found.accuracy.quantile)


def test_a_law_that_cannot_settle_gives_the_slope_and_advice():
    with pytest.raises(UndecidedError, match=r"κ′\(1\) is 1 − 0.001, .* finite .*depth.* larger .*bias"):
        eftsym.spectrum("relu", depth="inf", bias=0.001)


@pytest.mark.parametrize(("formula", "dim"), [("tanh", 783), ("relu", 2), ("sin(3*x)", "inf")])
def test_the_drawn_curve_is_the_law(formula, dim):
    shares = [0.99, 0.7, 0.2, 1e-3, 1e-6]
    found = eftsym.spectrum(formula, depth="inf", dim=dim, alpha=shares)
    assert [float(found._law(share)) for share in shares] == pytest.approx(found.quantile, rel=0.02)
