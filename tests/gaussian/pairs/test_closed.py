import mpmath
import pytest
import sympy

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
