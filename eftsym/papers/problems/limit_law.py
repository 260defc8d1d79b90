"""The limit of the spectral law in each regime, against the spectrum at growing depth."""

import numpy as np

from eftsym.api.spectrum import spectrum
from eftsym.papers import printed
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import NEAR_THE_LIMIT, Curve, Plot, approaches, at_depth, drawing, exactly
from eftsym.render.report import Table
from eftsym.render.results.limit_spectrum import LimitSpectrum

_DEPTHS = {"Gaussian": (1, 3, 8), "ReLU": (30, 200, 2000), "tanh": (15, 30, 60)}
_ALPHAS, _DEGREES = (0.5, 0.2, 0.05, 0.01), [2, 4, 6, 8]
"""The Gaussian is even, and so are its degrees."""


def _at(activation: str, limit: LimitSpectrum, depth: int) -> tuple[Curve, float]:
    """The law given X > 0, and P(X > 0) over its asymptotic formula."""
    survival = float(spectrum(activation, depth=depth, lmax=0).tail)
    if limit.mass is not None:
        masses = spectrum(activation, depth=depth, lmax=_DEGREES[-1]).mass[_DEGREES]
        curve = Curve(f"L = {depth}", _DEGREES, limit.mass[_DEGREES], exactly(masses / survival))
    else:
        supports = spectrum(activation, depth=depth, lmax=0, alpha=[survival * each for each in _ALPHAS]).support
        curve = Curve(
            f"L = {depth}", _ALPHAS, limit.quantile, exactly(np.divide(supports, at_depth(limit.scale, depth)))
        )
    return curve, survival / at_depth(limit.survival, depth)


def _exhibit(run: Run) -> Exhibit:
    plots, rows, ends, verdicts = [], [], [], []
    for name, depths in _DEPTHS.items():
        activation = printed.ACTIVATIONS[name]
        limit = spectrum(activation, depth="inf", lmax=_DEGREES[-1], alpha=_ALPHAS)
        curves, ratios = zip(*(_at(activation, limit, depth) for depth in depths), strict=True)
        title = f"{name}: {limit.regime}"
        if limit.mass is None:
            plots.append(Plot(title, (r"share $\alpha$", r"$r$ with $P(R > r) = \alpha$"), curves, "x"))
        else:
            plots.append(Plot(title, (r"degree $\ell$", r"$P(R = \ell)$"), curves, "y"))
        for depth, curve, ratio in zip(depths, curves, ratios, strict=True):
            rows.append((name, limit.scale, limit.survival, depth, f"{ratio:.4f}", f"{curve.gap:.2%}"))
        gaps = [max(curve.gap, abs(ratio - 1)) for curve, ratio in zip(curves, ratios, strict=True)]
        ends.append(f"{gaps[-1]:.2%} for {name} at depth {depths[-1]}")
        verdicts.append(approaches(gaps))
    header = ("Activation", "Scale", "P(X > 0) at large L", "L", "P(X > 0) over that", "Largest gap in the law")
    caption = (
        "The law on S² of R = X/scale, given X > 0, for the paper's three activations. Black lines join values of the "
        "limit. Markers are from the spectrum at finite depth, which is computed without any asymptotics."
    )
    return Exhibit(
        f"The law at finite depth differs from its limit by at most {', '.join(ends)}.",
        [
            drawing(plots, caption),
            "Gaps are relative, at the plotted points. They must shrink with depth, and end below "
            f"{NEAR_THE_LIMIT:.0%}.",
            Table(rows, header),
        ],
        all(verdicts),
    )


PROBLEM = Problem(
    "limit-law",
    "open problem: the limit of the spectral law",
    _exhibit,
    question="Which distribution does the degree X of a deep network's field tend to, for each activation?",
    answer="Given X > 0, X over a scale tends to a law R. With low disorder, R is a whole number, given by Koenigs' "
    "function of κ. In the sparse regime the scale is a power of L, and R depends only on the expansion of κ at 1. "
    "With high disorder the scale is exponential in L, and R is given by Poincaré's function of κ.",
    command=("spectrum", "tanh", "--depth", "inf"),
    remains="the laws are for the plain stack at infinite width, with a finite κ′(1). Outside the sparse regime they "
    "are computed, and have no closed form in general. The approach to them is measured here, and not derived.",
)
