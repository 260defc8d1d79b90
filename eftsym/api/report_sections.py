"""The sections of the report: each runs one command on one activation, and lays out its result."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy

from eftsym.activation.activation import analyse
from eftsym.api.classify import Classification
from eftsym.api.derive import derive
from eftsym.api.field import field
from eftsym.api.fno import fno
from eftsym.api.init import init
from eftsym.api.kernel import kernel
from eftsym.api.moments import moments
from eftsym.api.spectrum import spectrum
from eftsym.api.verify import verify
from eftsym.render import report_words as words
from eftsym.render.page import Picture
from eftsym.render.report import Block, Code, Heading
from eftsym.render.typeset import typeset
from eftsym.theory.signal.criticality import Setting, obstacle

Parts = list[Block | Picture]

_FIELD_ROWS = 128
_OPERATOR = {"grid": 64, "kmax": 8, "depth": 6}
_LONGEST_TYPESET = 1500
_EDGE_BIAS = "0.05"
_STABLE = ("stable", "marginal")


@dataclass
class Subject:
    """The fields from `verified` on are filled in by the sections, for the verdict."""

    label: str
    expression: sympy.Expr
    classification: Classification
    depth: int
    seed: int
    threads: int | None
    verified: bool | None = None
    reach: str = "none"
    advice: list[str] = dataclasses.field(default_factory=list)

    @property
    def depths(self) -> list[int]:
        return sorted({1, max(1, self.depth // 4), self.depth})


def blocks(result: Any) -> Parts:
    """A command's own report, whose heading the page has no need of."""
    return [block for block in result._report() if not isinstance(block, Heading)]


def _with_plot(result: Any, caption: str) -> Parts:
    return [Picture.embedded(result.plot(), caption, caption), *blocks(result)]


def _kernel(subject: Subject) -> Parts:
    result = kernel(subject.expression, depth=subject.depth, ntk=True)
    return _with_plot(result, f"The correlation of two inputs by depth. The table is at depth {subject.depth}.")


def _spectrum(subject: Subject) -> Parts:
    result = spectrum(subject.expression, depth=subject.depths, lmax=12)
    return _with_plot(
        result, "The share of the variance at each degree on the sphere S², and beyond it. Zeros are not drawn."
    )


def _fields(subject: Subject) -> Parts:
    parts: Parts = []
    for depth in sorted({1, subject.depth}):
        drawn = field(subject.expression, depth=depth, rows=_FIELD_ROWS, seed=subject.seed, threads=subject.threads)
        caption = (
            f"One infinitely wide network of depth {depth}, on S². The picture's resolution leaves out "
            f"{100 * float(drawn.variance_unresolved):.3g}% of the variance."
        )
        parts.append(Picture.embedded(drawn.plot(), caption, caption))
    return parts


def _moments(subject: Subject) -> Parts:
    if math.isinf(float(subject.classification.slope)):
        reason = moments(subject.expression, depth=1).infinite_because
        return [f"No derivative of the field has a finite variance. At depth 1: {reason}"]
    result = moments(subject.expression, depth=subject.depths)
    return _with_plot(result, "The variances of the field's derivatives, layer by layer.")


def _points(subject: Subject) -> Parts:
    result = init(subject.expression, method="point")
    subject.advice += [f"critical point: {_pair(point)}" for point in result.points if point.stability in _STABLE]
    caption = "The phases of initialization, with a dot at each critical point."
    has_phases = obstacle(analyse(subject.expression)) is None
    return [
        Heading("Critical points (--method point)"),
        *(_with_plot(result, caption) if has_phases else blocks(result)),
    ]


def _edge(subject: Subject) -> Parts:
    result = init(subject.expression, method="edge", cb=_EDGE_BIAS)
    subject.advice += [f"edge of chaos: {_pair(result)}"] if result.stability in _STABLE else []
    return [Heading(f"The edge of chaos (--method edge --cb {_EDGE_BIAS})"), *blocks(result)]


def _shaping(subject: Subject) -> Parts:
    result = init(subject.expression, method="shape", depth=max(subject.depth, 2))
    subject.advice.append(f"shaping, for depth {result.depth}")
    return [Heading(f"Shaping (--method shape --depth {result.depth})"), *blocks(result)]


def _pair(setting: Setting) -> str:
    return f"C_W = {float(setting.cw):.6g}, C_b = {float(setting.cb):.6g}"


def _operator(subject: Subject) -> Parts:
    weights = f"{float(subject.classification.gain) ** 2:.6g}"
    result = fno(subject.expression, cr=weights, critical=True, threads=subject.threads, **_OPERATOR)  # type: ignore[arg-type]
    setting = "A Fourier neural operator of {depth} layers on {grid} points, cut off at wavenumber {kmax}".format(
        **_OPERATOR
    )
    return _with_plot(result, f"{setting}, with C_R = {weights}, the dense network's C_W.")


def _closed_forms(subject: Subject) -> Parts:
    derivation = derive("kernel", subject.expression, digits=10)
    drawn = [typeset(formula.latex) for formula in derivation.formulas if len(formula.latex) < _LONGEST_TYPESET]
    return [
        " ".join(note for note in derivation.notes if note.endswith(".")),
        *drawn,
        "As LaTeX:",
        Code(derivation.latex()),
    ]


def _samples(subject: Subject) -> Parts:
    result = verify(subject.expression, seed=subject.seed, threads=subject.threads)
    plain, rescaled = (result._findings.layers_checked(normalised) for normalised in (False, True))
    subject.verified = result.passed
    subject.reach = f"{plain} at width {result.width}" + (f"; {rescaled} if normalised" if rescaled > plain else "")
    return [
        f"The check {'passed' if result.passed else 'FAILED'}.",
        *_with_plot(result, "Theory over sampled networks."),
    ]


SECTIONS: dict[str, tuple[str, tuple[Callable[[Subject], Parts], ...]]] = {
    "The kernel by depth": (words.KERNEL, (_kernel,)),
    "The spectrum": (words.SPECTRUM, (_spectrum,)),
    "Random fields": (words.FIELDS, (_fields,)),
    "Moments": (words.MOMENTS, (_moments,)),
    "Initialization": (words.INITIALIZATION, (_points, _edge, _shaping)),
    "In a Fourier neural operator": (words.OPERATOR, (_operator,)),
    "Closed forms": (words.CLOSED_FORMS, (_closed_forms,)),
    "Against sampled networks": (words.SAMPLES, (_samples,)),
}
"""Each title's introduction, and its parts."""
