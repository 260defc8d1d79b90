"""The excursion sets and critical points of a network's field, against draws of it."""

import numpy as np

from eftsym.api.field import field
from eftsym.checks.critical_points import count_critical_points
from eftsym.checks.excursions import measure_excursion
from eftsym.codegen.binade_fit import Doubles
from eftsym.core.sphere_grid import SphereField
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import Curve, Plot, against_samples, given, means
from eftsym.render.results.excursions import Geometry

_ACTIVATION, _DEPTHS = "tanh", (2, 5, 8)
_LEVELS, _FINE_LEVELS = (-1.5, -0.5, 0.5, 1.5), np.linspace(-3, 3, 49)
_MEASURES = {"area": "Area", "length": "Boundary length", "euler": "Euler characteristic"}


def _geometry(activation: str, depth: int, levels: Doubles | tuple[float, ...]) -> Geometry:
    return given(field(activation, depth=depth, rows=8, levels=list(map(float, levels))).geometry)


def _measured(depth: int, rows: int, draws: int, run: Run) -> tuple[Doubles, Doubles]:
    """For each draw: the three measures at each level, and the numbers of saddles and of extrema."""
    sets, counts = [], []
    for seed in np.random.SeedSequence([run.seed, depth]).generate_state(draws):
        drawn = field(_ACTIVATION, depth=depth, rows=rows, seed=int(seed), threads=run.threads)
        sets.append([measure_excursion(SphereField(drawn.level, drawn.variation), level) for level in _LEVELS])
        counts.append(count_critical_points(drawn.variation))
    return np.array(sets), np.array(counts)


def _exhibit(run: Run) -> Exhibit:
    rows, draws = (96, 40) if run.quick else (160, 200)
    theory = {depth: _geometry(_ACTIVATION, depth, _FINE_LEVELS) for depth in _DEPTHS}
    sets, counts = zip(*(_measured(depth, rows, draws, run) for depth in _DEPTHS), strict=True)
    plots = []
    for column, (key, title) in enumerate(_MEASURES.items()):
        curves = []
        for depth, measured in zip(_DEPTHS, sets, strict=True):
            line = _FINE_LEVELS, getattr(theory[depth].mean, key).astype(float)
            mean = line[1][np.isin(_FINE_LEVELS, _LEVELS)]
            curves.append(Curve(f"L = {depth}", _LEVELS, mean, means(measured[:, :, column]), line))
        plots.append(Plot(title, ("level $t$", r"mean for the set $T \geq t$"), curves))
    saddles = [float(given(each.saddles)) for each in theory.values()]
    extrema = [float(given(each.maxima)) + float(given(each.minima)) for each in theory.values()]
    found = np.array(counts).T
    curves = [
        Curve("saddles", _DEPTHS, saddles, means(found[0])),
        Curve("maxima and minima", _DEPTHS, extrema, means(found[1])),
    ]
    plots.append(Plot("Critical points", ("depth $L$", "mean number"), curves))
    relu, step = (_geometry(name, 2, (0,)) for name in ("relu", "step"))
    rough = f"{float(given(relu.saddles)):g}".replace("inf", "infinite")
    return against_samples(
        plots,
        draws,
        f"A {_ACTIVATION} field has {saddles[0]:.3g} saddles on average at depth {_DEPTHS[0]}, and {saddles[-1]:.3g} "
        f"at depth {_DEPTHS[-1]}.",
        f"Fields of {_ACTIVATION} networks on S². Lines are the means in closed form. Markers are means ± s.e. over "
        f"{draws} draws for each depth, measured on a grid of {rows} rows.",
        f"Rougher activations differ. At depth 2, the mean number of saddles is {rough} for ReLU. "
        f"The level sets of the step function's field have the dimension {float(given(step.level_set_dimension)):g}.",
    )


PROBLEM = Problem(
    "geometry",
    "open problem: the geometry of the field",
    _exhibit,
    question="How many critical points does a network's field have, and what shape are the sets where it is high?",
    answer="At infinite width, κ_L′(1) fixes the mean area, boundary length and Euler characteristic of those sets, by "
    "the Gaussian kinematic formula. With κ_L″(1), the Kac–Rice formula gives the mean numbers of saddles, maxima and "
    "minima.",
    command=("field", "tanh", "--depth", "8", "--geometry"),
    remains="these are means, on S², at infinite width. Their variances, spheres of higher dimension and the "
    "corrections at finite width are not derived.",
)
