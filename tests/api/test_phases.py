import mpmath
import pytest

import eftsym

LOW, SPARSE, HIGH = "low-disorder", "sparse", "high-disorder"


@pytest.mark.parametrize(
    ("formula", "over", "boundaries", "regimes"),
    [
        ("x*Phi(x)+c", "c=-1:1", [-0.61406896942168, 0.049879385873926], (LOW, HIGH, LOW)),
        ("x*Phi(x)+c", "c=-40:50", [-0.61406896942168, 0.049879385873926], (LOW, HIGH, LOW)),
        ("tanh", "bias=0:1", [0.15096462937855], (HIGH, LOW)),
        ("exp(a*x)", "a=-2:2", [-1, 1], (HIGH, LOW, HIGH)),
        ("max(x, a*x)", "a=0:0.5", [], (SPARSE,)),
        ("sin(a*x)", "a=-1:1", [], (HIGH,)),
        ("snake", "a=0:1", [], (HIGH,)),
        ("relu", "bias=0:1", [], (LOW,)),
    ],
)
def test_boundaries(formula, over, boundaries, regimes):
    result = eftsym.phases(formula, over=over)
    assert result.regimes == regimes
    assert [float(boundary) for boundary in result.boundaries] == pytest.approx(boundaries, rel=1e-11)


def test_a_boundary_to_forty_digits():
    (boundary,) = eftsym.phases("cos(a*x)", over="a=0.1:3", digits=40).boundaries
    with mpmath.workdps(50):
        reference = mpmath.findroot(lambda a: a**2 * mpmath.tanh(a**2) - 1, 1.1)
        assert abs(mpmath.mpf(boundary.text) - reference) <= boundary.error < 1e-39


def test_the_plot_is_written(tmp_path):
    eftsym.phases("tanh", over="bias=0:1", plot=tmp_path / "phases.png")
    assert (tmp_path / "phases.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("over", ["a", "a=1", "a=2:1", "b=0:1", "bias=0:2", "a=0:inf"])
def test_bad_ranges(over):
    with pytest.raises(eftsym.InputError):
        eftsym.phases("tanh(x)" if over.startswith("bias") else "cos(a*x)", over=over)
