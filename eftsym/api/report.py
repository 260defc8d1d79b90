"""`report`: everything about an activation, on one page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from eftsym.activation.activation import Activation
from eftsym.activation.notation.statements import defined_name
from eftsym.api.classify import classify
from eftsym.api.inputs import Settings, Source, read_activation, read_listed_activation, read_settings
from eftsym.api.kernel import kernel
from eftsym.api.report_sections import SECTIONS, Parts, Subject, blocks
from eftsym.api.spectrum import spectrum
from eftsym.core import limits
from eftsym.core.budget import within
from eftsym.core.errors import EftsymError, InputError
from eftsym.core.progress import muted, tracked
from eftsym.files.outputs import PathLike, destination, write_text
from eftsym.render import report_words
from eftsym.render.comparison_plots import activations_figure, comparison_figure
from eftsym.render.figures import correlation_grid
from eftsym.render.page import Picture, Section, page
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.runtime.threads import thread_count

_MOST_ACTIVATIONS = 8
_DEEPEST = 200
_SECTION_SECONDS = 60
_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Omission:
    """A part of a section that does not apply to an activation, and why."""

    activation: str
    section: str
    reason: str


@dataclass(frozen=True, eq=False)
class Report(Result):
    """`activation` is one formula, or one for each that was compared. `html` is the page."""

    activation: str | tuple[str, ...]
    output: str | None = field(metadata=OPTIONAL)
    sections: tuple[str, ...]
    omitted: tuple[Omission, ...]
    _html: str = field(repr=False)
    _verdict: Table = field(repr=False)

    @property
    def html(self) -> str:
        return self._html

    def _report(self) -> list[Block]:
        omitted = [f"{each.section}: {each.reason}" for each in self.omitted]
        return [self._verdict, *omitted, *([] if self.output is None else [f"Wrote {self.output}."])]


def report(
    activation: Source | Sequence[Source],
    *,
    output: PathLike | None = None,
    set: Settings = None,
    depth: int = 20,
    seed: int = 0,
    threads: int | None = None,
) -> Report:
    """Write one self-contained HTML page about an activation, or a comparison of a list of them.

    >>> report("relu", output="relu.html").sections[:2]  # doctest: +SKIP
    ('The activation', 'The kernel by depth')
    """
    sources = list(activation) if isinstance(activation, list | tuple) else [activation]
    if not 1 <= len(sources) <= _MOST_ACTIVATIONS:
        raise InputError(
            "out-of-range", f"a report takes from 1 to {_MOST_ACTIVATIONS} activations; got {len(sources)}"
        )
    depth = limits.whole_number("--depth", depth, 1, _DEEPEST)
    seed, threads = limits.checked_seed(seed), thread_count(threads)
    path = None if output is None else destination(output, (".html", ".htm"))
    read = read_activation if len(sources) == 1 else read_listed_activation
    values = read_settings(set)
    analysed: dict[str, Activation] = {}
    for source in sources:
        text, found = read(source, values)
        label = _label(source, text)
        analysed[label if analysed.get(label, found).expression == found.expression else text] = found
    subjects = [
        Subject(label, found.expression, classify(found.expression), depth, seed, threads)
        for label, found in analysed.items()
    ]
    builder = _Builder(subjects)
    caption = "The activation and its derivative. The derivative of a jump, a point mass, is not drawn."
    sections = builder.sections(Picture.embedded(activations_figure(analysed), caption, caption))
    verdict = _verdict(subjects)
    settings = ", ".join(f"{name} = {value}" for name, value in values.items())
    lead = [*map(_headline, subjects), verdict, report_words.SETTING, *([f"Parameters: {settings}."] if values else [])]
    html = page(", ".join(analysed), sections, lead)
    if path is not None:
        write_text(path, html)
    texts = tuple(subject.classification.activation for subject in subjects)
    return Report(
        activation=texts[0] if len(sources) == 1 else texts,
        output=None if path is None else str(path),
        sections=tuple(section.title for section in sections),
        omitted=tuple(builder.omitted),
        _html=html,
        _verdict=verdict,
    )


def _label(source: Source, understood: str) -> str:
    if not isinstance(source, str):
        return understood
    label = defined_name(source) or source.strip()
    return label if len(label) <= _LONGEST_LABEL else understood


class _Builder:
    def __init__(self, subjects: list[Subject]) -> None:
        self.subjects = subjects
        self.omitted: list[Omission] = []

    def sections(self, picture: Picture) -> list[Section]:
        found = [Section("The activation", [picture, *self._each("The activation", [_classification])])]
        if len(self.subjects) > 1:
            found.insert(0, Section("Side by side", self._attempt("all", "Side by side", self._comparison)))
        for title in tracked("Writing the report", SECTIONS):
            introduction, builds = SECTIONS[title]
            found.append(Section(title, [introduction, *self._each(title, builds)]))
        return found

    def _each(self, title: str, builds: Sequence[Callable[[Subject], Parts]]) -> Parts:
        parts: Parts = []
        for subject in self.subjects:
            parts += [Heading(subject.label)] if len(self.subjects) > 1 else []
            for build in builds:
                parts += self._attempt(subject.label, title, partial(build, subject))
        return parts

    def _attempt(self, label: str, title: str, build: Callable[[], Parts]) -> Parts:
        try:
            with muted():
                parts = within(_SECTION_SECONDS, build, None)
            if parts is not None:
                return parts
            reason = f"it took more than {_SECTION_SECONDS} s, the limit for one part of a report"
        except EftsymError as error:
            reason = error.message.rstrip(".")
        self.omitted.append(Omission(label, title, f"{reason}."))
        return [f"Left out: {reason}."]

    def _comparison(self) -> Parts:
        depth, grid = self.subjects[0].depth, correlation_grid()
        kernels = {each.label: kernel(each.expression, depth=depth, at=grid).kappa for each in self.subjects}
        masses = {each.label: spectrum(each.expression, depth=depth).mass.astype(float) for each in self.subjects}
        caption = f"The kernel and the spectrum of each activation after {depth} layers."
        return [Picture.embedded(comparison_figure(depth, grid, kernels, masses), caption, caption)]


def _classification(subject: Subject) -> Parts:
    return [f"As it was understood: σ(x) = {subject.classification.activation}", *blocks(subject.classification)]


def _headline(subject: Subject) -> Block:
    samples = {True: "Sampled networks agree with the theory.", False: "Sampled networks DISAGREE with the theory."}
    ending = "It could not be checked by sampling." if subject.verified is None else samples[subject.verified]
    return Heading(f"{subject.label} is {subject.classification.regime}. {ending}")


def _verdict(subjects: list[Subject]) -> Table:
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
    return Table(rows, ("", *(subject.label for subject in subjects)))
