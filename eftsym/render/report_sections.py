"""The parts of the report's page: each lays out one command's result for one activation."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.core.naming import named
from eftsym.numerics.arithmetic import Array
from eftsym.render import network_words, report_words
from eftsym.render.comparison_plots import activations_figure, comparison_figure
from eftsym.render.figures import Figure
from eftsym.render.page import Picture
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.classify import Classification
from eftsym.render.results.derive import Derivation
from eftsym.render.results.field import Field
from eftsym.render.results.fno import OperatorTheory
from eftsym.render.results.init import CriticalPoints, EdgeOfChaos, ShapedActivation
from eftsym.render.results.kernel import Kernel
from eftsym.render.results.moments import Moments, MomentsByDepth
from eftsym.render.results.result import Result
from eftsym.render.results.verify import NetworkVerification, Verification
from eftsym.theory.signal.criticality import Setting, obstacle

Parts = list[Block | Picture]

_LONGEST_TYPESET = 1500


@dataclass
class Subject:
    """The fields from `verdicts` on are filled in by the parts, for the verdict."""

    label: str
    expression: sympy.Expr
    classification: Classification
    verdicts: dict[str, str] = dataclasses.field(default_factory=dict)
    verified: bool | None = None
    reach: str = "none"
    advice: list[str] = dataclasses.field(default_factory=list)


def _blocks(result: Result) -> Parts:
    """A command's own report, whose heading the page has no need of."""
    return [block for block in result._report() if not isinstance(block, Heading)]


def _picture(figure: Figure, caption: str) -> Picture:
    return Picture.embedded(figure, caption, caption)


def _with_plot(result: Any, caption: str) -> Parts:
    return [_picture(result.plot(), caption), *_blocks(result)]


def activations(analysed: Mapping[str, Activation]) -> Picture:
    caption = "The activation and its derivative. The derivative of a jump, a point mass, is not drawn."
    return _picture(activations_figure(analysed), caption)


def comparison(depth: int, grid: Array, kernels: Mapping[str, Array], masses: Mapping[str, Array]) -> Parts:
    caption = f"The kernel and the spectrum of each activation after {depth} layers."
    return [_picture(comparison_figure(depth, grid, kernels, masses), caption)]


def classification(subject: Subject) -> Parts:
    return [f"As it was understood: σ(x) = {subject.classification.activation}", *_blocks(subject.classification)]


def result(found: Result) -> Parts:
    return _blocks(found)


def signals(result: Result) -> Parts:
    return _with_plot(result, "The variance, the correlation and the squared gradient, step by step.")


def kernel(result: Kernel) -> Parts:
    return _with_plot(result, f"The correlation of two inputs by depth. The table is at depth {result.depth}.")


def spectrum(result: Result) -> Parts:
    caption = "The share of the variance at each degree on the sphere S², and beyond it. Zeros are not drawn."
    return _with_plot(result, caption)


def field(drawn: Field) -> Picture:
    caption = (
        f"One infinitely wide network of depth {drawn.depth}, on S². The picture's resolution leaves out "
        f"{100 * float(drawn.variance_unresolved):.3g}% of the variance."
    )
    return _picture(drawn.plot(), caption)


def moments(result: Moments | MomentsByDepth) -> Parts:
    """A single depth is for an activation whose κ′(1) is infinite."""
    if isinstance(result, Moments):
        if result.network:
            return _blocks(result)
        return [f"No derivative of the field has a finite variance. At depth 1: {result.infinite_because}"]
    return _with_plot(result, "The variances of the field's derivatives, layer by layer.")


def points(subject: Subject, result: CriticalPoints) -> Parts:
    subject.advice += [f"critical point: {_pair(point)}" for point in result.points if point.holds_variance]
    caption = "The phases of initialization. Each critical point is marked, with its stability."
    parts = _with_plot(result, caption) if obstacle(analyse(subject.expression)) is None else _blocks(result)
    return [Heading(f"Critical points ({named('--method', 'point')})"), *parts]


def edge(subject: Subject, result: EdgeOfChaos) -> Parts:
    subject.advice += [f"edge of chaos: {_pair(result)}"] if result.holds_variance else []
    options = f"{named('--method', 'edge')} {named('--cb', float(result.cb))}"
    return [Heading(f"The edge of chaos ({options})"), *_blocks(result)]


def shaping(subject: Subject, result: ShapedActivation) -> Parts:
    subject.advice.append(f"shaping, for depth {result.depth}")
    return [Heading(f"Shaping ({named('--method', 'shape')} {named('--depth', result.depth)})"), *_blocks(result)]


def _pair(setting: Setting) -> str:
    return f"C_W = {float(setting.cw):.6g}, C_b = {float(setting.cb):.6g}"


def operator(result: OperatorTheory, weights: str) -> Parts:
    caption = (
        f"A Fourier neural operator of {len(result.layers) - 1} layers on {result.grid[0]} points, cut off at "
        f"wavenumber {result.kmax}, with C_R = {weights}, the dense network's C_W."
    )
    return _with_plot(result, caption)


def closed_forms(derivation: Derivation) -> Parts:
    drawn = [Picture.typeset(each.latex) for each in derivation.formulas if len(each.latex) < _LONGEST_TYPESET]
    sentences = " ".join(note for note in derivation.notes if note.endswith("."))
    return [sentences, *drawn, "As LaTeX:", Code(derivation.latex())]


def samples(subject: Subject, result: Verification | NetworkVerification) -> Parts:
    subject.verified, subject.reach = result.passed, f"see below; width {result.width}"
    if isinstance(result, Verification):
        plain, rescaled = (result._findings.layers_checked(normalised) for normalised in (False, True))
        subject.reach = f"{plain} at width {result.width}" + (f"; {rescaled} if normalised" if rescaled > plain else "")
    opening = f"The check {'passed' if result.passed else 'FAILED'}."
    return [opening, *_with_plot(result, "Theory over sampled networks.")]


def left_out(reason: str) -> Parts:
    return [f"Left out: {reason}"]


def lead(subjects: Sequence[Subject], values: Mapping[str, object], network: str | None) -> Parts:
    given = ", ".join(f"{name} = {value}" for name, value in values.items())
    parameters = [f"Parameters: {given}."] if values else []
    setting = report_words.own_setting(network) if network else report_words.SETTING
    return [
        *map(_headline, subjects),
        verdict(subjects),
        setting,
        settings(subjects),
        report_words.SETTINGS,
        *parameters,
    ]


def _headline(subject: Subject) -> Block:
    samples = {True: "Sampled networks agree with the theory.", False: "Sampled networks DISAGREE with the theory."}
    ending = "It could not be checked by sampling." if subject.verified is None else samples[subject.verified]
    if own := subject.verdicts.get(report_words.OWN):
        return Heading(f"{subject.label} in this network: {own}. {ending}")
    return Heading(f"{subject.label} is {subject.classification.regime}. {ending}")


def _plain_verdict(found: Classification) -> str:
    return f"{found.regime}: μ {network_words.law(found.regime, found.slope, None)}"


def settings(subjects: Sequence[Subject]) -> Table:
    rows = [(report_words.PLAIN, *(_plain_verdict(each.classification) for each in subjects))]
    rows += [(title, *(each.verdicts[title] for each in subjects)) for title in subjects[0].verdicts]
    return Table(rows, ("setting", *(subject.label for subject in subjects)))


def verdict(subjects: Sequence[Subject]) -> Table:
    plain, own = ("plain stack: ", "this network: ") if report_words.OWN in subjects[0].verdicts else ("", "")
    found = [subject.classification for subject in subjects]
    rows = [
        ("regime, proven", *(each.regime for each in found)),
        ("slope κ′(1)", *(f"{each.slope:.10g}" for each in found)),
        ("variance slope χ∥", *(f"{each.variance_slope:.6g}" for each in found)),
        ("gain √C_W", *(f"{each.gain:.6g}" for each in found)),
        (
            "limit correlation",
            *("none" if each.limit_correlation is None else f"{each.limit_correlation:.6g}" for each in found),
        ),
        ("layers checked by sampling", *(subject.reach for subject in subjects)),
        ("initialization to try", *(next(iter(subject.advice), "none found") for subject in subjects)),
    ]
    labelled = [((plain if at < len(rows) - 2 else own) + name, *cells) for at, (name, *cells) in enumerate(rows)]
    return Table(labelled, ("", *(subject.label for subject in subjects)))
