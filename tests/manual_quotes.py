"""The figures and verdicts that the manual's prose quotes, written again from real results.

Each function yields passages that its page must hold word for word. `page.result("init")` is the result of the page's
own first `init` command, and `page.namespace` has the variables of its Python examples.
"""

import json
import math
import re
from fractions import Fraction
from pathlib import Path

import eftsym
from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x
from eftsym.files import zarr_store
from eftsym.files.drafts import RECORD_BYTES, drafting

ANY_JOB = "9f2c…"


def power_of_ten(value, digits, times):
    """As in 3·10⁻⁵."""
    mantissa, exponent = f"{value:.{digits}e}".split("e")
    return f"{mantissa}{times}10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def new_activation(page):
    verdict, phases = page.result("classify"), page.result("phases")
    slope, chi = float(verdict.slope), float(verdict.variance_slope)
    yield f"The slope κ′(1) is {slope:.4f}, so the regime is {verdict.regime}: close inputs part, by {slope - 1:.0%} in"
    yield f"Here it is {chi:.3f}, which is {'below' if abs(chi) < 1 else 'above'} 1"
    yield f"A bias of Γb = {float(phases.boundaries[0]):.4f} or more makes the network {phases.regimes[-1]}."
    apart, close = page.result("kernel").kappa
    yield f"the correlations 0 and 0.99 have become {apart:.2f} and {close:.2f}."
    yield f"Both tend to {float(verdict.limit_correlation):.2f}."
    (point,) = page.result("init").points
    yield f"one critical point, at C_W = {float(point.cw):.3f} and the variance {float(point.variance):g}."
    yield f"It is {point.stability}, so"
    yield f"Here the samples show {page.result('verify').regime_sampled} too"


def formulas_for_a_paper(page):
    yield f"Here κ′(1) is {page.result('derive kernel')['slope']} for every a"


def errata(page):
    summaries = {erratum.name: erratum.summary for erratum in page.result("reproduce errata").errata}

    def figure(name, pattern):
        return float(re.search(pattern.replace("#", r"([\d.e-]+\d|\d)"), summaries[name])[1])

    def printed(name):
        return figure(name, "# as printed")

    def corrected(name):
        return figure(name, "# corrected")

    gelu, cdf = eftsym.classify("gelu"), eftsym.classify("Phi(x)")
    yield f"| low-disorder | {gelu.regime} | κ′(1) = {float(gelu.slope):.5f}, proven"
    assert math.isclose(float(cdf.slope), math.sqrt(3) / (2 * math.pi))
    yield f"| high-disorder | {cdf.regime} | κ′(1) = √3/(2π) = {float(cdf.slope):.5f};"
    yield f"At a = 1 + √{(figure('spectral-gaussian-threshold', 'a = #') - 1) ** 2:.6g}."
    name = "spectral-bias-composition"
    yield f"κ_5(0) is {corrected(name):.4f}, not {printed(name):.4f};"
    name = "operator-series"
    yield f"is {figure(name, 'width #') * printed(name) / corrected(name):.0f}/n of the sampled one"
    yield f"E z·z³ = {corrected('operator-self-contraction'):g}V²"
    name = "operator-criticality"
    yield f"the sum {printed(name):.2f} and the radius {corrected(name):.2f}, whose perturbations grow by"
    yield f"grow by {figure(name, '# ±'):.2f} a layer"
    yield f"the sampled gain is {figure('operator-skip-gain', '# ±'):.2f}, not {printed('operator-skip-gain'):g}"
    name = "operator-vertex-product"
    yield f"the vertex is {Fraction(corrected(name))}, not {Fraction(printed(name))};"


def fields(page):
    def spread(activation, depth):
        value = float(eftsym.field(activation, depth=depth, rows=128).spread)
        return f"{value:.1f}" if value > 0.1 else power_of_ten(value, 0, "·")

    yield "of one draw, with seed 0 and 128 rows"
    for activation in ("exp(-x^2/2)", "relu", "tanh"):
        yield f"| `{activation}`, {eftsym.classify(activation).regime} |"
        yield f"| {spread(activation, 1)}; {spread(activation, 20)} |"


def finite_width(page):
    relu, gelu = page.result("kernel relu").finite_width, page.result("spectrum gelu").finite_width
    yield f"n/{1000 / relu.leaves_regime_at:g} for ReLU;"
    yield f"which is {gelu.leaves_regime_at} for GELU at n = 500"
    yield f"For ReLU it is {float(relu.expansion_parameter):.3f} at L = 20 and n = 1,000"


def large_depth(page):
    leading = float(page.result("derive flow")["A_leading"].subs("L", 10_000))
    actual = eftsym.propagate("tanh", cw=1, depth=10_000, ntk=True).to_dict()["ntk_statistics"]["A"][-1]
    yield f"tanh's leading term of A is {leading * 1e4:.2f}e-4, and A is {actual * 1e4:.2f}e-4."
    yield f"to {eftsym.propagate('tanh', cw=1, depth=100, jacobian=True).jacobian_moments[0]:.5f} at L = 100."


def sphere(page):
    rough = "max(x,0)^(3/4)"
    near, limit = eftsym.spectrum(rough, depth=60, lmax=0).tail, eftsym.derive("limit-law", rough)["survival"]
    yield f"is {float(near):.4f}, and its limit is {float(limit):.4f}."
    alive = float(eftsym.spectrum("relu", depth=10_000, lmax=0).tail)
    (support,) = eftsym.spectrum("relu", depth=10_000, lmax=0, alpha=alive / 100).support
    yield f"up to about {10_000 * page.namespace['limit'].quantile[-1]:,.0f}. The exact support is {support:,}."
    relu, elu = (float(eftsym.classify(name).moments_finite_below) for name in ("relu", "elu"))
    yield f"below {relu:g} for ReLU, and below {elu:g} for ELU"


def initialization(page):
    tanh, gelu = (eftsym.init(name, method="point").points[0].stability for name in ("tanh", "gelu"))
    assert eftsym.init("selu", method="point").points[0].stability == tanh
    yield f"tanh and SELU ({tanh}), GELU ({gelu})"


def formulas(page):
    def slope(name):
        """Of max(x, ax), whose mean is (1 − a)/√(2π)."""
        return f"{abs(round(1 - float(eftsym.classify(name).mean) * math.sqrt(2 * math.pi), 9)):g}"

    leaky = [slope(name) for name in ("leaky_relu", "keras.activations.leaky_relu", "keras.layers.LeakyReLU")]
    yield "Slope {}, {} and {}".format(*leaky)
    yield "The initial slope: {}, {} and {}".format(*map(slope, ("prelu", "flax.linen.PReLU", "keras.layers.PReLU")))
    bias, at_one = (float(read_formula("star_relu").expression.subs(x, point)) for point in (0, 1))
    yield f"{at_one - bias:.4f} relu(x)² − {-bias:.4f}"


def neuraloperator(page):
    yield f"keeps about 1/{1 / float(page.namespace['before'].deep_growth):.0f} of a perturbation's power"


def reference(page):
    yield json.dumps(eftsym.classify("tanh").to_dict()["slope"])


def data(page):
    with drafting(Path("draft"), 0, ANY_JOB) as draft:
        draft.record(17)
    yield json.dumps(json.loads(Path("draft").read_bytes()[-RECORD_BYTES:]), ensure_ascii=False)


def scaling(page):
    eftsym.gram("relu", page.namespace["X"], depth=1, ntk=True, output="K.zarr")
    yield json.dumps(
        json.loads(Path("K.zarr/zarr.json").read_bytes())["attributes"] | {"job": ANY_JOB}, ensure_ascii=False
    )
    rows, side = 10**6, zarr_store.CHUNK_SIDE
    chunks = math.ceil(rows / side)
    yield f"| {power_of_ten(rows * (rows + 1) / 2, 1, ' × ')} |"
    yield f"k = ⌈n/{side}⌉ | {chunks * (chunks + 1) // 2:,} |"
    yield f"({side} k)² | {4 * (side * chunks) ** 2 / 1e12:.1f} TB |"


QUOTES = {
    "data.md": data,
    "errata.md": errata,
    "fields.md": fields,
    "finite-width.md": finite_width,
    "formulas.md": formulas,
    "formulas-for-a-paper.md": formulas_for_a_paper,
    "initialization.md": initialization,
    "large-depth.md": large_depth,
    "neuraloperator.md": neuraloperator,
    "new-activation.md": new_activation,
    "reference.md": reference,
    "scaling.md": scaling,
    "sphere.md": sphere,
}
