import mpmath
import pytest
import sympy

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.gaussian.dual import Dual, dual_of


@pytest.mark.parametrize("variance", [1e-200, 0.7, 1e31])
def test_a_gap_survives_the_cancellation_in_a_closed_form(variance):
    with dual_of(read_activation("cos(x)")[1]).closed.averages(variance, variance, 1e-30, False) as found:
        gap = float((1 - found[2] / found[0]) / min(variance, 1) / min(variance, 1))
    with mpmath.workdps(700):
        q = mpmath.mpf(variance)
        exact = (1 - mpmath.cosh(q * (1 - mpmath.mpf(1e-30))) / mpmath.cosh(q)) / min(q, 1) ** 2
    assert gap == pytest.approx(float(exact), rel=1e-14, abs=0)


def test_a_form_is_derived_once(monkeypatch):
    activation = read_activation("x*erf(x) + 1/7")[1]
    first = Dual(activation).closed.form
    monkeypatch.setattr("eftsym.gaussian.pairs.closed.pair_kernel", None)
    assert sympy.srepr(Dual(activation).closed.form.pair) == sympy.srepr(first.pair)


@pytest.mark.parametrize(
    ("formula", "jumps"), [("where(x<0, x*x + sqrt(3+2*sqrt(2)), x + 1 + sqrt(2))", False), ("sign(x)+x", True)]
)
def test_no_clock_decides_whether_a_form_is_used(formula, jumps, monkeypatch):
    activation = read_activation(formula)[1]
    monkeypatch.setattr("eftsym.symbolic.pair_kernels.is_zero", None)
    monkeypatch.setattr("eftsym.gaussian.pairs.closed.remembered", lambda kind, key, work: work())
    assert (Dual(activation).closed.form.slope is sympy.oo) == jumps


def test_equal_inputs_are_equal_at_a_huge_variance():
    with dual_of(read_activation("erf(x)")[1]).closed.averages(1e120, 1e120, 0.0, False) as found:
        assert float(found[3]) == pytest.approx(4 / mpmath.pi / mpmath.sqrt(1 + 4e120), rel=1e-14, abs=0)


@pytest.mark.parametrize("formula", ["elu", "x if x > 1 else 0"])
def test_a_form_with_kinks_certifies_the_digits_that_a_table_estimates(formula, monkeypatch):
    options = {"depth": 2, "at": "-1,-0.95,0,0.999", "bias": 0.1, "digits": 22}
    certified = eftsym.kernel(formula, **options)
    monkeypatch.setattr("eftsym.theory.signal.closed_kernel.MOST_BIVARIATE_VALUES", 0)
    tabulated = eftsym.kernel(formula, **options)
    assert (certified.accuracy.kind, tabulated.accuracy.kind) == ("certified", "estimated")
    with mpmath.workdps(30):
        gaps = zip(certified.one_minus_kappa, tabulated.one_minus_kappa, strict=True)
        assert all(abs(mpmath.mpf(one) / mpmath.mpf(other) - 1) < 1e-20 for one, other in gaps)
    in_doubles = eftsym.kernel(formula, **options | {"digits": 17})
    assert in_doubles.kappa == pytest.approx(certified.kappa.astype(float), abs=1e-13)


def test_doubles_derive_no_bivariate_form(monkeypatch):
    monkeypatch.setattr("eftsym.symbolic.pair_kernels._Derivation", None)
    formula = "min(max(x, -0.3), 1.7)"
    assert eftsym.kernel(formula, depth=2).method == "quadrature"
    assert dual_of(read_activation(formula)[1]).closed is None


def test_a_steep_exponential_piece():
    options = {"depth": 1, "at": "0.99"}
    in_doubles, certified = (eftsym.kernel("celu(x, 0.01)", **options, digits=digits) for digits in (17, 20))
    assert in_doubles.one_minus_kappa[0] == pytest.approx(float(certified.one_minus_kappa[0]), rel=1e-12)
