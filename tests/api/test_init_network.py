"""`init` with a network, against the plain stack, closed forms, and the shaped network's own kernel."""

import math

import pytest

import eftsym


def repeated(block):
    return f"dense(), repeat(depth, {block})"


NORMALISED = repeated("residual(act(), dense(), skip=0.6, branch=0.8)")


@pytest.mark.parametrize(
    ("activation", "options"),
    [
        ("tanh", {"cb": 0.09}),
        ("relu", {}),
        ("gelu", {"method": "point"}),
        ("tanh", {"method": "shape", "depth": 50}),
        ("relu", {"method": "shape", "depth": 20, "shaping": "dks"}),
    ],
)
def test_mlp_gives_the_numbers_of_the_plain_stack(activation, options):
    plain, found = (eftsym.init(activation, **options, network=network).to_dict() for network in (None, "mlp"))
    assert found.pop("network") == repeated("act(), dense()")
    assert found | {"notes": []} == plain | {"notes": []}


@pytest.mark.parametrize("network", [NORMALISED, repeated("dense(), act(), scale(1), dense(), act()")])
def test_blocks_with_the_fixed_points_of_the_plain_stack_have_its_criticality(network):
    def settings(**options):
        edges = [eftsym.init(each, cb=cb, **options) for each, cb in (("tanh", 0.09), ("tanh", 0), ("relu", 0))]
        return [*edges, *eftsym.init("gelu", method="point", **options).points]

    for found, plain in zip(settings(network=network), settings(), strict=True):
        assert (found.stability, found.universality) == (plain.stability, plain.universality)
        for name in ("cw", "cb", "variance"):
            ours, theirs = getattr(found, name), getattr(plain, name)
            assert abs(float(ours) - float(theirs)) <= ours.error + theirs.error < 1e-9


def test_the_edge_with_a_norm_after_relu(tmp_path):
    found = eftsym.init("relu", cb=0.1, network=repeated("act(), layer_norm(), dense()"), plot=tmp_path / "edge.png")
    assert float(found.cw) == pytest.approx(0.1 * (math.pi - 1), rel=1e-12)


@pytest.mark.parametrize(
    "block",
    [
        "multiply(serial(dense(), act('tanh')), dense()), dense()",
        "residual(act(), layer_norm(), dense(cw=1), act('tanh'), dense(), skip=0.5)",
    ],
)
def test_at_the_edge_a_block_keeps_variance_and_gradient(block):
    edge = eftsym.init("gelu", cb=0.3, network=repeated(block))

    def through(factor):
        options = {"cw": float(edge.cw), "cb": 0.3, "variance": float(edge.variance) * factor}
        return eftsym.propagate("gelu", network=f"dense(cw=1, cb=0), {block}", **options).steps

    assert (through(1)[-1].variance, through(1)[0].gradient) == pytest.approx((float(edge.variance), 1), rel=1e-11)
    slope = (through(1 + 1e-5)[-1].variance - through(1 - 1e-5)[-1].variance) / 2e-5 / float(edge.variance)
    assert float(edge.chi_parallel) == pytest.approx(slope, abs=1e-8)


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ("pre_norm", "skip alone"),
        ("glu", "gate"),
        (repeated("act(), layer_norm(), dense()"), "C_W irrelevant, and χ⊥ = 1.46694"),
        (repeated("act(), dense(cw=2)"), "leave cw out"),
        ("dense(), act()", "repeat"),
    ],
)
def test_a_block_without_an_edge_says_why(network, words):
    with pytest.raises(eftsym.EftsymError, match=words):
        eftsym.init("relu", network=network)


def test_a_norm_can_make_every_cw_critical():
    assert "every C_W" in eftsym.init("relu", network="post_norm").notes[0]
    assert eftsym.init("relu", network="post_norm", method="point").points == ()


@pytest.mark.parametrize("network", [NORMALISED, "pre_norm"])
def test_the_shaped_network_has_the_slope_that_was_asked_for(network):
    shaped = eftsym.init("tanh", method="shape", shaping="dks", zeta=1.3, network=network, depth=6).shaped
    steps = eftsym.propagate(shaped, network=network, depth=6).steps
    assert steps[0].gradient / steps[-1].variance == pytest.approx(1.3, rel=1e-8)


def test_a_branch_may_be_more_curved_than_the_network():
    network = "dense(), residual(repeat(9, act(), dense()), skip=0.96, branch=0.28), act(), dense()"
    found, plain = eftsym.init("tanh", method="shape", network=network), eftsym.init("tanh", method="shape", depth=9)
    assert float(found.input_scale) == pytest.approx(float(plain.input_scale), rel=1e-10)


def test_the_tailored_rectifier_reaches_its_correlation():
    found = eftsym.init("relu", method="shape", network=NORMALISED, depth=40, eta=0.8)
    last = eftsym.propagate(found.shaped, network=NORMALISED, depth=40).steps[-1]
    assert (last.variance, last.correlation) == pytest.approx((1, 0.8), rel=1e-11)


def test_sums_that_are_not_normalised_are_reported():
    with pytest.warns(eftsym.InputWarning, match="not normalised"):
        found = eftsym.init("tanh", method="shape", network="resnet", depth=20)
    assert "add up to 2" in found.notes[0]
    assert float(found.input_scale) == pytest.approx(float(eftsym.init("tanh", method="shape", depth=10).input_scale))


@pytest.mark.parametrize(
    ("activation", "options", "words"),
    [
        ("tanh", {"network": "glu"}, "gate"),
        ("tanh", {"network": repeated("act(), layer_norm(), dense()")}, "dks"),
        ("tanh", {"network": repeated("act(), dense(cw=2)")}, "variance 2"),
        ("tanh", {"network": repeated("act(), dense(cb=1)")}, "bias"),
        ("tanh", {"network": "mlp", "eta": 0.5}, "two slopes"),
        ("relu", {"network": "mlp"}, "no tailoring"),
        ("relu", {"eta": 1}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_shaped_says_why(activation, options, words):
    with pytest.raises(eftsym.EftsymError, match=words):
        eftsym.init(activation, method="shape", depth=3, **options)
