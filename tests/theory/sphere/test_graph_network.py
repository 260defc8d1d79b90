"""The spectrum, the moments and the field of a network without positions."""

import json
import math
import pickle

import mpmath
import numpy as np
import pytest

import eftsym

MIXED = "dense(), repeat(depth, residual(multiply(serial(dense(), act()), dense(cb=0.5)), dense()), layer_norm())"


def mixed_kernel(u):
    """Of two MIXED blocks with sin, at cw = 1."""
    for _ in range(2):
        u = (u + mpmath.sinh(u) / mpmath.e * (0.5 + u)) / (1 + mpmath.sinh(1) / mpmath.e * 1.5)
    return u


def resnet_kernel(u):
    """Of three blocks with cos."""
    variance = mpmath.mpf(1)
    for _ in range(3):
        u, variance = (each + mpmath.exp(-variance) * mpmath.cosh(each) for each in (u, variance))
    return u / variance


CASES = [("sin(x)", MIXED, 2, mixed_kernel), ("cos(x)", "resnet", 3, resnet_kernel)]


@pytest.mark.parametrize(("activation", "network", "depth", "kappa"), CASES)
def test_masses_and_moments_agree_with_the_taylor_series(activation, network, depth, kappa):
    options, degrees = {"network": network, "depth": depth}, np.arange(61)
    with mpmath.workdps(40):
        powers = np.array(mpmath.taylor(kappa, 0, 60), dtype=float)
        derivatives = [float(mpmath.diff(kappa, 1, n)) for n in (1, 2, 3)]
    limit = eftsym.spectrum(activation, dim="inf", lmax=20, **options)
    assert limit.mass == pytest.approx(powers[:21], rel=1e-6, abs=1e-30)
    masses = np.polynomial.legendre.poly2leg(powers)
    law = eftsym.spectrum(activation, lmax=20, alpha=1e-4, **options)
    assert np.abs(law.mass - masses[:21]).max() <= law.accuracy.mass
    assert law.support == (np.argmax(1 - np.cumsum(masses) <= 1e-4),)
    found = eftsym.moments(activation, order=3, **options)
    assert found.derivatives == pytest.approx(derivatives, rel=found.accuracy.derivatives)
    assert found.moments == pytest.approx([masses @ degrees**p for p in range(1, 7)], rel=1e-11)


def test_the_odd_moments_of_a_kinked_gate_are_sums_over_the_law():
    options = {"network": "glu", "depth": 2, "cb": 0.1, "dim": 3}
    masses, found = eftsym.spectrum("elu", lmax=2000, **options).mass, eftsym.moments("elu", order=3, **options)
    assert found.moments[:3] == pytest.approx([masses @ np.arange(2001.0) ** p for p in (1, 2, 3)], rel=1e-4)
    assert found.moments_finite_below == 5
    assert np.isinf(found.moments[4:]).all()


@pytest.mark.parametrize("dim", [2, 40, "inf"])
def test_the_plain_stack_has_the_calibrated_spectrum(dim):
    options = {"depth": 6, "dim": dim, "lmax": 8, "alpha": 0.02}
    found, expected = eftsym.spectrum("relu", network="mlp", cw=2, **options), eftsym.spectrum("relu", **options)
    assert found.mass == pytest.approx(expected.mass, abs=1e-13)
    assert found.support == expected.support


def test_a_kernel_within_the_smallest_double_of_1():
    stack = "dense(cw=1/100), repeat(depth, act(), dense())"
    options = {"network": stack, "cw": "1/50/(1 - exp(-2))", "cb": "99/100", "depth": 200}
    for command, key in ((eftsym.spectrum, "mass"), (eftsym.moments, "moments")):
        found, expected = command("sin(x)", **options), command("sin(x)", depth=200, bias="99/100")
        for mine, theirs in zip(getattr(found, key)[1:4], getattr(expected, key)[1:4], strict=True):
            assert isinstance(theirs, str)
            assert abs(mpmath.mpf(mine) / mpmath.mpf(theirs) - 1) < 1e-8


@pytest.mark.parametrize(
    ("network", "finite_below"),
    [
        ("dense(), act('sign(x)'), dense(), act(), dense(), act('sign(x)')", 0.5),
        ("dense(), residual(act('sign(x)'), dense(), branch=0), act()", 3),
        ("add(serial(dense(cw=0, cb=1), act()), dense())", math.inf),
    ],
)
def test_only_the_activations_that_reach_the_output_make_moments_infinite(network, finite_below):
    assert eftsym.moments("relu", network=network).moments_finite_below == finite_below


def test_a_gate_of_odd_parts_has_even_degrees_only():
    assert not eftsym.spectrum("tanh", network="glu", depth=2, lmax=9).mass[1::2].any()


def test_the_field_is_that_of_the_same_spectrum():
    options = {"depth": 3, "rows": 16, "geometry": True}
    found, expected = eftsym.field("relu", network="mlp", cw=2, **options), eftsym.field("relu", **options)
    assert found.values == pytest.approx(expected.values, abs=1e-9)
    assert found.geometry.mean.length == pytest.approx(expected.geometry.mean.length)
    assert found.geometry.accuracy.kind == "estimated"


@pytest.mark.parametrize("command", [eftsym.kernel, eftsym.spectrum, eftsym.moments, eftsym.field])
def test_results_name_their_network(command):
    network = "dense(), repeat(depth, residual(act(), dense(), branch=1/sqrt(depth)))"
    options = {"rows": 4, "geometry": True} if command is eftsym.field else {}
    result = pickle.loads(pickle.dumps(command("relu", network=network, depth=2, cb=0.5, **options)))
    answer = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (answer["network"], answer["cw"], answer["cb"], answer["depth"]) == (network, "1", "0.5", 2)
    assert "bias" not in answer
    assert "C_b = 0.5" in str(result)
    assert result.plot().axes


@pytest.mark.parametrize(
    ("activation", "options", "words"),
    [
        ("relu", {"network": "cnn"}, r"conv\(3\) needs positions"),
        ("relu", {"network": "repeat(depth, dense(), dropout(0.1))"}, r"dropout\(0.1\)"),
        ("relu", {"network": "mlp", "bias": 0.1}, "`cb` in place of `bias`"),
        ("relu", {"network": "mlp", "width": 100}, "`width`"),
        ("relu", {"network": "mlp", "depth": None}, "`depth`"),
        ("relu", {"depth": None}, "`depth` is required"),
        ("relu", {"cw": 2}, "`cw` has no use"),
        ("relu", {"network": "mlp", "cw": 0}, "the variance 0"),
        ("exp(x)", {"network": "mlp"}, "the variance overflows"),
        ("tanh", {"network": "mlp", "cw": 1e-90}, "the variance dies"),
    ],
)
@pytest.mark.parametrize("command", [eftsym.kernel, eftsym.spectrum, eftsym.field])
def test_refusals_name_the_cause(command, activation, options, words):
    with pytest.raises((eftsym.InputError, eftsym.UndecidedError), match=words):
        command(activation, **{"depth": 5, **options})


def test_moments_where_the_variance_has_all_but_died():
    found = eftsym.moments("sin(x)", network="dense(cw=1e-80), act()", order=3)  # κ = sinh(qu)/sinh q
    assert found.derivatives == pytest.approx([1, 1e-160, 1e-160], rel=1e-12, abs=0)
    assert found.moments == pytest.approx([1] * 6, rel=1e-12)
