"""The spectral law as the dimension grows, alone and with the depth, against the spectrum at finite sizes."""

import numpy as np

from eftsym.api.spectrum import spectrum
from eftsym.codegen.binade_fit import Doubles
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import NEAR_THE_LIMIT, Curve, Plot, approaches, at_depth, drawing, exactly
from eftsym.render.report import Table
from eftsym.render.results.limit_spectrum import LimitSpectrum

_SHALLOW, _DIMS, _DEGREES = 3, (10, 100, 10_000), list(range(9))
_DEPTHS, _ALPHAS = (15, 25, 40), (0.5, 0.2, 0.05, 0.01)
_CROSSING_DIMS, _CROSSING_ALPHAS = 10 ** np.arange(2, 7), (0.5, 0.05)


def _in_dimension() -> list[Curve]:
    limit, *laws = (spectrum("relu", depth=_SHALLOW, dim=dim, lmax=_DEGREES[-1]).mass for dim in ("inf", *_DIMS))
    return [Curve(f"d = {dim:,}", _DEGREES, limit, exactly(law)) for dim, law in zip(_DIMS, laws, strict=True)]


def _supports(depth: int, dim: int, alphas: tuple[float, ...]) -> Doubles:
    return np.array(spectrum("tanh", depth=depth, dim=dim, lmax=0, alpha=alphas).support, dtype=float)


def _together(limit: LimitSpectrum, depth: int) -> Curve:
    """On the sphere whose dimension is the scale, where neither limit can be taken first."""
    scale = at_depth(limit.scale, depth)
    degrees = _supports(depth, dim := round(scale), _ALPHAS)
    return Curve(
        f"L = {depth}, d = {dim}", _ALPHAS, limit.quantile, exactly(degrees * (degrees + dim - 1) / (dim * scale))
    )


def _crossing(limit: LimitSpectrum) -> list[Curve]:
    """The degree X at which X(X + d − 1)/d is the quantile of generation L."""
    supports = np.transpose([_supports(_DEPTHS[-1], int(dim), _CROSSING_ALPHAS) for dim in _CROSSING_DIMS])
    curves, fine = [], np.geomspace(_CROSSING_DIMS[0], _CROSSING_DIMS[-1])
    for alpha, exact in zip(_CROSSING_ALPHAS, supports, strict=True):
        size = limit.quantile[_ALPHAS.index(alpha)] * at_depth(limit.scale, _DEPTHS[-1])
        theory, line = (np.sqrt((dims - 1) ** 2 / 4 + dims * size) - (dims - 1) / 2 for dims in (_CROSSING_DIMS, fine))
        curves.append(Curve(f"α = {alpha}", _CROSSING_DIMS, theory, exactly(exact), (fine, line)))
    return curves


def _exhibit(run: Run) -> Exhibit:
    limit = spectrum("tanh", depth="inf", dim="inf", alpha=_ALPHAS)
    alone, together, crossing = _in_dimension(), [_together(limit, depth) for depth in _DEPTHS], _crossing(limit)
    plots = [
        Plot(f"ReLU at depth {_SHALLOW}", (r"degree $\ell$", r"$P(X = \ell)$"), alone, "y"),
        Plot("tanh, as d and L grow", (r"share $\alpha$", "quantile of $X(X + d - 1)/(c^L d)$"), together, "x"),
        Plot(f"tanh at depth {_DEPTHS[-1]}", ("dimension $d$", "effective support"), crossing, "x"),
    ]
    rows = [(plot.title, curve.label, f"{curve.gap:.2%}") for plot in plots for curve in plot.curves]
    caption = (
        "Markers are from the spectrum at finite d and L. The line on the left joins the masses at d = ∞, and that in "
        "the middle the quantiles of W, where d is c^L. On the right, lines solve X(X + d − 1) = d c^L W for X: the "
        "support grows like √d until d nears c^L, and then levels off."
    )
    return Exhibit(
        f"At {alone[-1].label}, the masses are within {alone[-1].gap:.2%} of their limit. At {together[-1].label}, the "
        f"quantiles are within {together[-1].gap:.2%} of the joint limit.",
        [
            drawing(plots, caption),
            f"Gaps are relative, at the plotted points. In the first two panels they must shrink, and in all they must "
            f"end below {NEAR_THE_LIMIT:.0%}.",
            Table(rows, ("Panel", "Curve", "Largest gap")),
        ],
        all(approaches([curve.gap for curve in curves]) for curves in (alone, together))
        and max(curve.gap for curve in crossing) < NEAR_THE_LIMIT,
    )


PROBLEM = Problem(
    "high-dimension",
    "open problem: large dimension, alone and with depth",
    _exhibit,
    question="What happens to the spectral law as the dimension d grows, and as d and the depth L grow together?",
    answer="As d grows, and without a bias, X tends to generation L of a branching process whose offspring has the "
    "generating function κ. With high disorder, that generation is about c^L W, where c = κ′(1) and W is the process's "
    "limit. When d and L are both large, X(X + d − 1)/d follows the same law, in whatever ratio they grow.",
    command=("spectrum", "tanh", "--depth", "inf", "--dim", "inf"),
    remains="the joint limit is derived when one of d and L grows first. In between, it rests on the mean "
    "of X(X + d − 1) and on the evidence here, which is for high disorder only. The width is infinite throughout.",
)
