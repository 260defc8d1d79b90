"""`derive limit-law`, against kernels that are iterated in mpmath."""

import shutil
import subprocess

import mpmath
import pytest
import sympy

import eftsym
from eftsym.core.errors import InputError

L, rho, t, a, c2 = sympy.symbols("L rho t a c2")


def test_the_sparse_laws_of_all_activations():
    laws = eftsym.derive("limit-law")
    known = {
        "survival_sparse": 2 / (c2 * L),
        "scale_sparse": sympy.sqrt(L),
        "kernel_sparse": 1 / (1 + c2 * rho**2 / 4),
        "survival_kink": 4 / (a * L) ** 2,
        "scale_kink": L,
        "kernel_kink": 1 - (rho / (rho + 2 * sympy.sqrt(2) / a)) ** 2,
    }
    assert [sympy.simplify(laws[name] - value) for name, value in known.items()] == [0] * len(known)


def power_kernel(power):
    """Of |x|^power, with the bias that makes it sparse."""
    power = mpmath.mpf(sympy.Rational(power).p) / sympy.Rational(power).q
    rest, top = (2 * power - 1) / power**2, mpmath.hyp2f1(-power / 2, -power / 2, 0.5, 1)
    return lambda gap: rest * (1 - mpmath.hyp2f1(-power / 2, -power / 2, 0.5, (1 - gap) ** 2) / top)


@pytest.mark.parametrize(("power", "bias"), [("1", "0"), ("5/4", "1/25"), ("3/5", "4/9"), ("3/2", "1/9")])
def test_the_loss_is_that_of_the_hypergeometric_kernel(power, bias):
    """The difference between two gaps removes the term in t², which a logarithm hardly outgrows."""
    loss = t - eftsym.derive("limit-law", f"abs(x)^({power})", bias=bias)["expansion"]
    with mpmath.workdps(130):
        gaps, layer = (mpmath.mpf(10) ** -40, mpmath.mpf(10) ** -50), power_kernel(power)
        first, second = ((gap - layer(gap)) / gap**2 for gap in gaps)
        derived = [sympy.lambdify(t, loss / t**2, "mpmath")(gap) for gap in gaps]
        assert float((derived[1] - derived[0]) / (second - first)) == pytest.approx(1, rel=1e-9)


def test_a_kink_away_from_zero():
    """max(x − 1, 0), with the bias that makes it sparse. By Price's theorem κ′ is a chance that both exceed 1."""
    bias = "1 - (2*erfc(1/sqrt(2)) - sqrt(2/pi)*exp(-1/2))/erfc(1/sqrt(2))"
    factor, gap = float(eftsym.derive("limit-law", "max(x - 1, 0)", bias=bias)["a"]), mpmath.mpf(1e-10)
    parted = mpmath.quad(lambda angle: mpmath.exp(-1 / (1 + mpmath.cos(angle))), [0, mpmath.sqrt(2 * gap)])
    assert 1.5 * factor * gap**0.5 == pytest.approx(parted / (2 * mpmath.pi * mpmath.ncdf(-1)), rel=1e-8)


def test_the_sparse_kernel_with_a_bias():
    """x² with the bias 1/4 has κ(u) = (1 + u²)/2."""
    law, depth = eftsym.derive("limit-law", "x^2", bias="1/4"), 100_000
    gap, wide = 0.75 * 2**2 / (2 * depth), 1.0
    for _ in range(depth):
        gap, wide = gap - gap**2 / 2, wide - wide**2 / 2
    assert float(law["survival"].subs(L, depth)) == pytest.approx(wide, rel=1e-3)
    assert float(law["kernel"].subs(rho, 2)) == pytest.approx(1 - gap / wide, rel=1e-3)


@pytest.mark.parametrize(("bias", "name"), [("1/10", "poincare"), ("1/2", "koenigs")])
def test_the_series_are_those_of_the_iterated_kernel(bias, name):
    """x² has κ(u) = Γb + (1 − Γb)(1 + 2u²)/3."""
    series, rest = eftsym.derive("limit-law", "x^2", bias=bias)[name], 1 - sympy.Rational(bias)
    with mpmath.workdps(40):
        share = mpmath.mpf(rest.p) / rest.q
        growth = (4 * share / 3) ** 300

        def scaled(start):
            gap = share * start / max(growth, 1)
            for _ in range(300):
                gap = 2 * share * gap * (2 - gap) / 3
            return 1 - gap if growth > 1 else gap / growth

        expected = [float(each) for each in mpmath.taylor(scaled, 0, 3)]
    assert [float(sympy.expand(series).coeff(t, n)) for n in range(4)] == pytest.approx(expected, rel=1e-12)


def test_a_dimension_adds_numbers():
    assert float(eftsym.derive("limit-law", "relu", dim=2)["median"]) == pytest.approx(0.05172804021125, rel=1e-11)
    law, exact = eftsym.derive("limit-law", "cos(x)", dim=3), eftsym.spectrum("cos(x)", depth=150, dim=3, lmax=2)
    alive = float(law["survival"].subs({"C": law["C"], L: 150}))
    assert alive * float(law["mass_2"]) == pytest.approx(exact.mass[2], rel=1e-9)


def test_a_jump_and_a_straight_line():
    assert eftsym.derive("limit-law", "sign(x)")["log_scale"] == 2**L
    assert eftsym.derive("limit-law", "x", bias="1/2")["survival"].subs(L, 2) == sympy.Rational(1, 8)


def test_a_free_parameter_is_refused():
    with pytest.raises(InputError, match="give a value to a"):
        eftsym.derive("limit-law", "tanh(a*x)")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("options", [{"bias": 0.1}, {"activation": "erf", "dim": 3}])
def test_the_page_compiles(options, tmp_path):
    page = eftsym.derive("limit-law", steps=True, standalone=True, output=tmp_path / "law.tex", **options)
    done = subprocess.run(["pdflatex", "-halt-on-error", "law.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout, "--" in str(page)) == (0, False, False)


@pytest.mark.parametrize("activation", [None, "gelu", "softplus"])
def test_the_page_keeps_the_bias_as_a_name(activation):
    page = str(eftsym.derive("limit-law", activation, bias="1/101")).partition("For this activation")[0]
    assert "(1 − Γ_b)**3*t**3" in page and page.count("101") == 1
