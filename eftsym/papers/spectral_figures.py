"""Figures 1 and 2 of "Spectral Complexity of Deep Neural Networks": random fields on the sphere."""

from collections.abc import Sequence
from itertools import product

from eftsym.api.field import field
from eftsym.core.sphere_grid import SphereField
from eftsym.papers import printed
from eftsym.papers.exhibit import Drawing, Exhibit, Run
from eftsym.papers.spectral_tables import rows_to_resolve
from eftsym.render.figures import PAGE_INCHES, panel_grid
from eftsym.render.mollweide import draw_mollweide
from eftsym.render.report import Table


def figure_1(run: Run) -> Exhibit:
    return _maps(("Gaussian", "ReLU", "tanh"), printed.DEPTHS[:2], run)


def figure_2(run: Run) -> Exhibit:
    return _maps(("ReLU", "tanh"), printed.DEPTHS[2 : 3 if run.quick else None], run)


def _maps(names: Sequence[str], depths: Sequence[int], run: Run) -> Exhibit:
    figure, panels = panel_grid(len(depths) * len(names), len(names), min(PAGE_INCHES / len(names) / 2 + 0.85, 2.2))
    rows = []
    for panel, (depth, name) in zip(panels, product(depths, names), strict=True):
        activation, (low, high) = printed.ACTIVATIONS[name], printed.TABLE_3[name][printed.DEPTHS.index(depth)]
        grid = rows_to_resolve(activation, depth, run)
        drawn = field(activation, depth=depth, rows=grid, seed=run.seed, threads=run.threads)
        draw_mollweide(panel, f"{name}, L = {depth}", SphereField(drawn.level, drawn.variation))
        rows.append((name, depth, f"{high - low:.4g}", f"{drawn.spread:.4g}", grid, f"{drawn.variance_unresolved:.2%}"))
    header = ("Activation", "L", "Mean max − min in Table 3", "max − min of this draw", "Rows", "Variance left out")
    caption = (
        "One draw of each field T on S², in Mollweide's projection; each map has its own colour range. Chosen here: "
        "the infinite-width spectrum, where the paper estimates it at width 1000, and one seed for all the maps."
    )
    subject = f"{', '.join(names)} fields at depths {', '.join(map(str, depths))}"
    spans = ", ".join(f"{row[3]} ({row[0]})" for row in rows[-len(names) :])
    return Exhibit(
        f"At depth {depths[-1]} the draws span {spans}.",
        [Drawing(figure, caption, f"Maps of {subject}."), Table(rows, header)],
    )
