"""Evidence for the errata of "Analysis of Fourier Neural Operators via Effective Field Theory"."""

import math
from dataclasses import replace

import numpy as np
import sympy

from eftsym.api.derive import derive
from eftsym.api.inputs import read_activation
from eftsym.api.propagate import propagate
from eftsym.checks.design import Design
from eftsym.checks.pair_sampler import PairSampler
from eftsym.papers.exhibit import Erratum, Exhibit, Run
from eftsym.papers.operators import FourierStack, of_variance, published, step
from eftsym.papers.trials import Trial, judged
from eftsym.render.report import Table

_POINTS, _KMAX, _WIDTH, _NETWORKS = 32, 4, 32, 400
_CHANNELS = 100_000
_BAND = step(_POINTS, _KMAX)
_FLAT = f"{_POINTS} points, kmax = {_KMAX}, and a flat input spectrum up to kmax"


def _flat(activation: str, variance: float = 1.0) -> FourierStack:
    return FourierStack(activation, _BAND, of_variance(variance, _BAND))


def _power_past_cut_off(width: int, depth: int, run: Run, only_shown: bool = False) -> Trial:
    network, count = _flat("x + x^2", 0.05), _CHANNELS // width
    layer, runs = network.theory(depth, width)[depth], network.sample(depth, width, count, run)["reduced"][:, depth]
    theirs, ours, samples = (
        network.total(spectra * (1 - _BAND)) for spectra in (published(layer.reduced_as_published), layer.reduced, runs)
    )
    return Trial(f"Power past the cut-off at width {width}", float(theirs), float(ours), samples, only_shown)


def _series(run: Run) -> Exhibit:
    trial = _power_past_cut_off(_WIDTH, 0, run)
    ratio = f"As printed over corrected is {_WIDTH * trial.printed / trial.corrected:.6g}/n."
    return judged(f"σ(x) = x + x² at layer 0, with {_FLAT} of variance 0.05.", [trial], ratio)


def _fading(run: Run) -> Exhibit:
    trials = [_power_past_cut_off(width, 1, run, only_shown=width < 256) for width in (4, 32, 256)]
    ratios = ", ".join(f"{trial.sampled.mean / trial.corrected:.2f}" for trial in trials)
    remark = (
        f"Sampled over corrected is {ratios}: an excess of order 1/n does fade, onto a plateau. Only the widest "
        "networks are held to the infinite-width value."
    )
    return judged(f"σ(x) = x + x² at layer 1, with {_FLAT} of variance 0.05.", trials, remark)


def _self_contraction(run: Run) -> Exhibit:
    moment = derive("wick", powers=[1, 3])["moment"]
    at_one_point = moment.xreplace(dict.fromkeys(moment.free_symbols, sympy.Symbol("V")))
    networks = [_flat(activation) for activation in ("x + x^3", "x", "x^3")]
    both, first, third = (each.total(each.sample(0, _WIDTH, _NETWORKS, run)["reduced"][:, 0]) for each in networks)
    trial = Trial("E z·z³", 0.0, float(at_one_point.subs("V", 1)), (both - first - third) / 2)
    setting = f"The cross term in the power of z + z³, for real fields z with {_FLAT} of variance V = 1."
    return judged(setting, [trial], f"By Wick's theorem, E z·z³ = {at_one_point}.")


def _weights_twice(run: Run) -> Exhibit:
    network = replace(_flat("x"), cr=2 * _BAND)
    layers = network.theory(2)
    with_h = replace(network, start=network.cr * layers[1].kernel).theory(1)[1]
    samples = network.total(network.sample(2, _WIDTH, _NETWORKS, run)["kernel"][:, 2])
    trial = Trial("Variance of layer 2", float(with_h.variance), float(layers[2].variance), samples)
    return judged(f"σ(x) = x and C_R = 2, with {_FLAT}; layer 1 has variance {layers[1].variance:g}.", [trial])


def _criticality(run: Run) -> Exhibit:
    width, first, last, modes = 512, 20, 40, np.arange(17)
    weights = np.where(modes > 0, 6 / (1 + modes), 0.3) * step(32, 6)
    network = FourierStack("relu", weights, 0.3 / (1 + modes**2), residual=0.25)
    layers = network.theory(last)[first:last]
    powers = network.total(network.sample(last, width, 16, run, tangents=True)["perturbation"][:, first:])
    trial = Trial(
        "Growth of a perturbation's power in a layer",
        float(np.mean([float(layer.published_gain) for layer in layers])),
        float(np.mean([float(layer.spectral_radius) for layer in layers])),
        np.mean(powers[:, 1:] / powers[:, :-1], axis=1),
    )
    setting = (
        f"ReLU on 32 points, kmax = 6, C_R = 6/(1 + f) but 0.3 at f = 0, γ = 1/4, input 0.3/(1 + f²), width {width}; "
        f"means over layers {first} to {last}. The printed condition is `published_gain`, the other `spectral_radius`."
    )
    return judged(setting, [trial])


def _sum_rule(run: Run) -> Exhibit:
    network = _flat("relu")
    (first, second), readings = network.theory(1), network.sample(1, 8 * _WIDTH, _NETWORKS, run)
    rule, reduced = float(first.variance) / 2, network.total(readings["reduced"][:, 0])
    trials = [
        Trial("Σ K′", rule, float(second.variance), network.total(readings["kernel"][:, 1])),
        Trial("Σ S", rule, float(network.total(first.reduced)), reduced),
    ]
    return judged(f"ReLU with C_R = 1, {_FLAT} of variance 1. The rule gives 1/2, and holds for S.", trials)


def _skip_gain(run: Run) -> Exhibit:
    network = replace(_flat("x"), cr=np.ones_like(_BAND), residual=0.25)
    layer = network.theory(0, _WIDTH)[0]
    powers = network.total(network.sample(1, _WIDTH, _NETWORKS, run, tangents=True)["perturbation"])
    theirs = float(network.total(network.cr * published(layer.chi_perp_reduced_as_published)))
    trial = Trial("Gain in a perturbation's power", theirs, float(layer.spectral_radius), powers[:, 1] / powers[:, 0])
    return judged(f"σ(x) = x, γ = 1/4, and C_R = 1 at every mode of {_POINTS} points.", [trial])


def _extra_factor(run: Run) -> Exhibit:
    network, width, skip, change = _flat("x + x^2", 0.5), 2, 0.25, 1e-4
    plain, skipped = (replace(network, residual=residual).theory(0, width)[0] for residual in (0, skip))
    above, below = (
        published(replace(network, start=scale * network.start).theory(0, width)[0].reduced_as_published)[0]
        for scale in (1 + change, 1 - change)
    )
    slope = (above - below) / (2 * change * network.start[0])
    first, third = published(plain.chi_parallel_as_published)[0], published(skipped.chi_parallel_as_published)[0] - skip
    rows = [
        ("Slope of the paper's own kernel series, by a central difference", f"{slope:.8g}"),
        ("χ∥ of Theorem 1", f"{first:.8g}"),
        ("χ∥ − γ of Theorem 3", f"{third:.8g}"),
    ]
    return Exhibit(
        f"The paper's kernel series has the slope {slope:.5g}; Theorem 1 gives {first:.5g}, Theorem 3 {third:.5g}.",
        [f"σ(x) = x + x² at f = 0 and width {width}, with {_FLAT} of variance 0.5.", Table(rows)],
        math.isclose(first, slope, rel_tol=change) and not math.isclose(third, slope, rel_tol=change),
    )


def _vertex(run: Run) -> Exhibit:
    flow, width = propagate("relu", cw=1, cb=0, depth=1), 64
    second, vertex = float(flow.variance[1]), float(flow.vertex[1])
    design = Design(width, 10 * _NETWORKS, 1, run.seed, run.threads)
    pairs = PairSampler(read_activation("relu")[1], [1], [0], 1, design)(1, width, 1, design.networks)
    samples = width * (pairs.variance_a[:, 1] - second) ** 2
    trial = Trial("n × the variance of K¹", vertex + second**2 - 2 * second, vertex, samples)
    return judged(f"A dense ReLU layer of width {width}, with C_W = 1 and K⁰ = 1.", [trial])


def _absolute_values(run: Run) -> Exhibit:
    pair, correlation = derive("kernel", "abs(x)")["pair"], 0.5
    theirs, ours = (float(pair.subs({"u": correlation, "q1": variance, "q2": 1})) for variance in (1, 4))
    draws = np.random.default_rng(run.seed).multivariate_normal([0, 0], [[4, 1], [1, 1]], 10_000, method="cholesky")
    trial = Trial("E |X||Y|", theirs, ours, abs(draws).prod(axis=1))
    return judged(f"Var X = 4, Var Y = 1 and correlation {correlation}.", [trial], f"Derived: E |X||Y| = {pair}.")


def _domain_length(run: Run) -> Exhibit:
    linear, trials = _flat("x"), []
    for name, network in (("C_R = 1", linear), ("C_R = 0 and γ = 1/4", replace(linear, cr=0 * _BAND, residual=0.25))):
        ours = float(network.theory(1)[1].variance)
        samples = network.total(network.sample(1, _WIDTH, _NETWORKS, run)["kernel"][:, 1])
        trials.append(Trial(f"Σ K′/Σ K for {name}", ours / math.tau, ours, samples))
    remark = "The first factor is a convention, which C_R can absorb. Equation 31 also divides the skip, which cannot."
    return judged(f"σ(x) = x on a domain of length L = 2π, with {_FLAT}.", trials, remark)


ERRATA = (
    Erratum("series", "Theorem 1", _series, "s_k² c_k n^(1−k), from k = 1", "(E σ^(k))²/k!, from k = 0"),
    Erratum(
        "self-contraction",
        "Lemma 2",
        _self_contraction,
        "unequal orders are orthogonal",
        "not in a real field, which contracts with itself",
    ),
    Erratum(
        "fading", "Section 4.3 and Appendix H", _fading, "high frequencies fade with width", "they reach a plateau"
    ),
    Erratum("weights-twice", "Section 4.1", _weights_twice, "H = C_R K", "H = K"),
    Erratum(
        "criticality",
        "Section 3.2",
        _criticality,
        "Σ C_R χ̃ = 1",
        "the map of a perturbation's spectrum has spectral radius 1",
    ),
    Erratum("sum-rule", "Theorem 2", _sum_rule, "a sum rule for the next kernel", "it holds for the reduced kernel"),
    Erratum("skip-gain", "Theorem 3, χ̃", _skip_gain, "χ̃ gains γ + 2√γ σ₁", "the gain grows by γ, outside C_R"),
    Erratum("extra-factor", "Theorem 3, χ∥", _extra_factor, "k/(k−1)!", "1/(k−1)!, as in Theorem 1"),
    Erratum("vertex-product", "Equation 17", _vertex, "− ⟨σσ⟩ − ⟨σσ⟩", "− ⟨σσ⟩⟨σσ⟩"),
    Erratum(
        "absolute-values",
        "Lemma 6",
        _absolute_values,
        "E |X||Y| depends on the correlation alone",
        "times both standard deviations",
    ),
    Erratum(
        "domain-length", "Appendix G", _domain_length, "a factor 1/L", "none, if C_R/n is the variance of a weight"
    ),
)
