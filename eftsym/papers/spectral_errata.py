"""Evidence for the errata of "Spectral Complexity of Deep Neural Networks"."""

import math
from functools import partial
from itertools import product

import numpy as np
import sympy

from eftsym.api.classify import classify
from eftsym.api.derive import derive
from eftsym.api.inputs import read_activation
from eftsym.api.kernel import kernel
from eftsym.api.moments import moments
from eftsym.api.spectrum import spectrum
from eftsym.api.verify import verify
from eftsym.checks.statistics import z_limit
from eftsym.ensemble.dense import sample_pairs
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.papers import printed
from eftsym.papers.exhibit import Erratum, Exhibit, Run
from eftsym.papers.spectral_tables import Threshold, depths, support_pairs
from eftsym.papers.trials import Trial, judged
from eftsym.render.report import Table
from eftsym.theory.sphere.harmonics import dimension

_L, _D, _C1, _C2 = sympy.symbols("L d c1 c2")


def _regime(name: str, run: Run) -> Exhibit:
    formula, theirs = printed.TABLE_2[name]
    proven, sampled = classify(formula), verify(formula, depth=1, samples=100, seed=run.seed, threads=run.threads)
    rows = [("Printed", theirs), ("Proven", proven.regime), ("Sampled networks", sampled.regime_sampled)]
    rows += [("κ′(1)", f"{proven.slope:.10g}"), ("κ′(1), exactly", str(proven.slope.exact))]
    return Exhibit(
        f"κ′(1) = {proven.slope:.6g}, which is {proven.regime}; sampled networks show {sampled.regime_sampled}.",
        [Table(rows)],
        theirs != proven.regime == sampled.regime_sampled,
    )


def _gaussian_threshold(run: Run) -> Exhibit:
    formula, words, condition = printed.TABLE_2_THRESHOLDS["Gaussian"]
    theirs, squared = both = [Threshold.of(each, condition) for each in (formula, "exp(-a^2*x^2/2)")]
    rows = [(each.formula, each.found, "yes" if each.as_printed else "no") for each in both]
    return Exhibit(
        f"{theirs.formula} passes from {theirs.found}; {squared.formula} from {squared.found}.",
        [Table(rows, ("σ(x)", "Proven", f"Is {words} there?"))],
        squared.as_printed and not theirs.as_printed,
    )


def _lost_zero(run: Run) -> Exhibit:
    entries = [
        (name, depth, alpha, support, theirs, dimension(support, 2))
        for name, alphas in printed.ALPHAS.items()
        for depth, *rows in zip(printed.DEPTHS, printed.SUPPORTS[name], printed.DIMENSIONS[name], strict=True)
        for alpha, support, theirs in zip(alphas, *rows, strict=True)
        if isinstance(support, int)
    ]
    odd = [entry for entry in entries if entry[-2] != entry[-1]]
    header = ("Activation", "L", "α", "Printed support", "Printed dimension", "Harmonics up to that support")
    return Exhibit(
        f"{len(entries) - len(odd)} of {len(entries)} printed dimensions follow from the printed supports.",
        [Table(odd, header)],
        [entry[-2:] for entry in odd] == [(16_000, 160_000)],
    )


def _estimated_supports(run: Run) -> Exhibit:
    pairs = support_pairs(run)
    rows = [pair for pair in pairs if pair[-2] != pair[-1]]
    return Exhibit(
        f"{len(rows)} of {len(pairs)} printed supports differ from their infinite-width values.",
        [Table(rows, ("Activation", "L", "α", "Printed", "Infinite width"))],
        bool(rows),
    )


def _random_constant(run: Run) -> Exhibit:
    rows, scores = [], []
    for name in ("Gaussian", "ReLU"):
        for depth, (low, high) in zip(depths(run), printed.TABLE_3[name], strict=False):
            constant = spectrum(printed.ACTIVATIONS[name], depth=depth, lmax=0).mass[0]
            middle, noise = (low + high) / 2, math.sqrt(constant / printed.TABLE_3_DRAWS)
            scores.append(abs(middle) / noise)
            rows.append((name, depth, f"{middle:+.5f}", f"{noise:.5f}", f"{middle / noise:+.2f}"))
    return Exhibit(
        f"The printed midpoints, whose expectation is 0, reach {max(scores):.1f} standard errors of the constant.",
        [
            f"The field's constant part has variance P(X = 0), so a mean of {printed.TABLE_3_DRAWS} draws keeps the "
            "noise shown. The midpoints are of that size. With tanh there is no constant part, and they are 0.",
            Table(rows, ("Activation", "L", "Printed (max + min)/2", "Noise of the constant", "Ratio")),
        ],
        0.5 < max(scores) < z_limit(len(scores), printed.TABLE_3_DRAWS),
    )


def _low_disorder_rate(run: Run) -> Exhibit:
    ratio = sympy.simplify(derive("field-variance", order=1)["variance_1"] / _C1**_L)
    activation = printed.ACTIVATIONS["Gaussian"]
    slope, rows = float(classify(activation).slope), []
    for depth in depths(run):
        variances = moments(activation, depth=depth, order=2).field_variances
        rows.append((depth, *(f"{variance / slope**depth:.8g}" for variance in variances)))
    return Exhibit(
        f"Var T′/κ′(1)^L = {ratio} at every depth, so it does not tend to 0.",
        [f"For σ(x) = {activation} on S²:", Table(rows, ("L", "Var T′ / κ′(1)^L", "Var T″ / κ′(1)^L"))],
        ratio == _D,
    )


def _dimension_growth(run: Run) -> Exhibit:
    powers = {dim: math.log10(dimension(10**6, dim) / dimension(10**5, dim)) for dim in (2, 3, 5, 10)}
    rows = [(dim, dim - 1, f"{power:.4f}") for dim, power in powers.items()]
    return Exhibit(
        f"On S², the dimension grows as the support to the power {powers[2]:.4f}.",
        [Table(rows, ("d", "Printed exponent", "Exponent between the supports 10⁵ and 10⁶"))],
        all(round(power, 2) == dim for dim, power in powers.items()),
    )


def _amplitude(run: Run) -> Exhibit:
    derived = derive("depth", order=2)["derivative_2"]

    def miss(exponent: int) -> sympy.Expr:
        """The last line of the proof for n = 2, whose sums have the one term s = a = 2."""
        line = _C1**_L * (_C2 / _C1 - _C2 * _C1**exponent / (_C1 - 1)) + _C1 ** (2 * _L) * _C2 / (_C1**2 - _C1)
        return sympy.factor(line - derived)

    theirs, ours = miss(2), miss(0)
    return Exhibit(
        f"For n = 2 the printed line misses κ_L″(1) by {theirs}, and the corrected one by {ours}.",
        [Table([("κ_L″(1), derived", derived), ("With c1^a, less that", theirs), ("With c1^(a−2), less that", ours)])],
        theirs != 0 and ours == 0,
    )


def _faulhaber(run: Run) -> Exhibit:
    n, k = sympy.symbols("n k", integer=True, positive=True)

    def power_sum(p: int, as_printed: bool) -> sympy.Expr:
        return sympy.Add(*(_faulhaber_coefficient(m, p, as_printed) * n ** (p - m + 1) for m in range(p + 1)))

    rows = [
        (p, power_sum(p, True), power_sum(p, False), sympy.expand(sympy.summation(k**p, (k, 1, n))))
        for p in range(1, 5)
    ]
    return Exhibit(
        f"1 + … + n is {rows[0][3]}; the printed coefficients give {rows[0][1]}.",
        [Table(rows, ("p", "As printed", "Corrected", "Σ k^p, by SymPy"))],
        all(theirs != ours == summed for _, theirs, ours, summed in rows),
    )


def _faulhaber_coefficient(m: int, p: int, as_printed: bool) -> sympy.Expr:
    def term(k: int, j: int) -> sympy.Expr:
        rest = math.comb(p + 1, k) * (j + m) ** m if as_printed else math.comb(p + 1, m) * (j + 1) ** m
        return sympy.Rational(math.comb(k, j) * (-1) ** j * rest, (k + 1) * (p + 1))

    return sympy.Add(*(term(k, j) for k in range(m + 1) for j in range(k + 1)))


def _sparse_sum(run: Run) -> Exhibit:
    order = 5
    formulas = derive("depth", order=order, sparse=True)
    derivatives = [formulas[f"derivative_{n}"] for n in range(1, order + 1)]
    powers = {
        (n, s): sorted(power for (power,) in sympy.Poly(sympy.bell(n, s, derivatives[: n - s + 1]), _L).monoms())
        for n, s in product(range(2, order + 1), repeat=2)
        if s <= n
    }
    rows = [
        (n, s, ", ".join(map(str, found)), f"{s}…{n - s}" if 2 * s <= n else "empty")
        for (n, s), found in powers.items()
    ]
    missed = sum(found[0] < s for (_, s), found in powers.items())
    return Exhibit(
        f"{missed} of {len(powers)} Bell polynomials with n ≤ {order} have a power of the depth below s.",
        [Table(rows, ("n", "s", "Powers of the depth in B(n, s)", "Printed range"))],
        missed > 0 and all(found[-1] <= n - s for (n, s), found in powers.items()),
    )


def _composition_with_bias(run: Run) -> Exhibit:
    bias, depth, width, composed = 0.1, 5, 2048, 0.0
    for _ in range(depth):
        composed = float(kernel("tanh", depth=1, bias=bias, at=[composed]).kappa[0])
    pairs = sample_pairs(
        read_activation("tanh")[1].expression,
        plain_stack(depth, dense(float(classify("tanh", bias=bias).gain) ** 2, bias), first=dense(1 - bias, bias)),
        variance=1,
        gap=1,
        width=width,
        networks=400,
        seed=run.seed,
        threads=run.threads,
    )
    covariances = ((1 - pairs.gap) * np.sqrt(pairs.variance_a * pairs.variance_b))[:, -1]
    trial = Trial(
        f"κ_{depth}(0)", composed, float(kernel("tanh", depth=depth, bias=bias, at=[0]).kappa[0]), covariances
    )
    return judged(f"tanh with Γb = {bias}, in networks of width {width}.", [trial])


ERRATA = (
    Erratum("gelu-regime", "Table 2, GELU", partial(_regime, "GELU"), "low-disorder", "high-disorder"),
    Erratum("cdf-regime", "Table 2, normal cdf", partial(_regime, "Normal cdf"), "high-disorder", "low-disorder"),
    Erratum(
        "gaussian-threshold",
        "Table 2, Gaussian",
        _gaussian_threshold,
        "exp(−ax²/2) is sparse at a² = 1 + √2",
        "at a = 1 + √2; the printed threshold is that of exp(−a²x²/2)",
    ),
    Erratum(
        "table-3-noise",
        "Table 3",
        _random_constant,
        "mean minimum and maximum",
        "both carry the noise of a random constant, so compare (max − min)/2",
    ),
    Erratum(
        "table-4-estimates",
        "Table 4",
        _estimated_supports,
        "supports from 200 networks of width 500",
        "these are estimates, and many differ from the infinite-width values",
    ),
    Erratum("table-4-misprint", "Table 4d, L = 80", _lost_zero, "16000", "160000"),
    Erratum("low-disorder-rate", "Theorem 3.3", _low_disorder_rate, "o(κ′(1)^L)", "exactly of the order κ′(1)^L"),
    Erratum("dimension-growth", "Remark 3.6", _dimension_growth, "D ≃ C^(d−1)", "D ≃ C^d"),
    Erratum("amplitude-exponent", "Proposition A.2, last line", _amplitude, "c1^a in the first sum", "c1^(a−2)"),
    Erratum("faulhaber", "Equation A.14", _faulhaber, "binom(p+1, k) (j+m)^m", "binom(p+1, m) (j+1)^m"),
    Erratum("sparse-sum", "Proposition A.4", _sparse_sum, "the sum starts at a = s", "it starts at a = 0"),
    Erratum(
        "bias-composition",
        "Proposition A.6",
        _composition_with_bias,
        "the first layer's kernel, composed",
        "with a bias, the input's map Γb + (1 − Γb) u applies once, not at every layer",
    ),
)
