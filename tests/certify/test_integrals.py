import mpmath
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.certify.balls import precision


def second_moment(formula, bits=100):
    return read_activation(formula)[1].enclose(lambda value, slope: [value**2], bits)[0]


@pytest.mark.parametrize(
    ("formula", "function", "cuts"),
    [
        ("mish", lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))), []),
        ("sin(x)/x", mpmath.sinc, []),
        ("x*log(abs(x))", lambda x: x * mpmath.log(abs(x)), []),
        ("abs(x-1)**0.6", lambda x: abs(x - 1) ** (mpmath.mpf(3) / 5), [1]),
        ("x*atan(1/x)", lambda x: x * mpmath.atan(1 / x), []),
        ("exp(-1/(1-x^2)) if abs(x) < 1 else 0", lambda x: mpmath.exp(-1 / (1 - x * x)) if abs(x) < 1 else 0, [-1, 1]),
        ("floor(x)", mpmath.floor, range(-14, 15)),
        ("log(1+erf(x))", lambda x: mpmath.log(mpmath.erfc(-x)), []),
        ("asinh(x)*atan(x)", lambda x: mpmath.asinh(x) * mpmath.atan(x), []),
    ],
)
def test_enclosure_holds_the_value_that_mpmath_finds(formula, function, cuts):
    with mpmath.workdps(40):
        edges = sorted({-16, -8, -4, -2, 0, 2, 4, 8, 16, *cuts})
        reference = mpmath.quad(lambda x: function(x) ** 2 * mpmath.npdf(x), edges)
        with precision(140):
            found = second_moment(formula)
            assert found.overlaps(arb(str(reference), 1e-36))
    assert found.rel_accuracy_bits() > 90


def test_a_narrow_peak_of_one_integrand_does_not_drown_the_other():
    activation = read_activation("tanh(1000x)")[1]
    found = activation.enclose(lambda value, slope: [value**2, slope**2], 60)
    assert min(part.rel_accuracy_bits() for part in found) > 50
    assert float(found[1]) == pytest.approx(4000 / 3 * float(mpmath.npdf(0)), rel=1e-6)


def test_the_window_widens_when_the_kinks_never_end():
    with precision(500):
        found = second_moment("abs(sin(x))", 400)
        assert found.overlaps((1 - arb(-2).exp()) / 2)
    assert found.rel_accuracy_bits() > 390


@settings(max_examples=15)
@given(st.fractions(-6, 6, max_denominator=8), st.fractions(0, "1/5", max_denominator=40))
def test_tails_are_bounded_for_any_admissible_growth(rate, curvature):
    with precision(140):
        b, a = (arb(part.numerator) / part.denominator for part in (rate, curvature))
        exact = (2 * b * b / (1 - 4 * a)).exp() / (1 - 4 * a).sqrt()
        found = second_moment(f"exp(({rate})*x + ({curvature})*x^2)")
        assert found.overlaps(exact)
    assert found.rel_accuracy_bits() > 80
