"""What `init` returns."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.activation.reading import Formula, read_formula
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import Scalar
from eftsym.files.outputs import PathLike
from eftsym.gaussian.dual import dual_of
from eftsym.render import initialization_pages as pages
from eftsym.render import initialization_words as words
from eftsym.render.activation_names import activation_section, printed
from eftsym.render.derivation import Page, Section, as_latex
from eftsym.render.figures import Figure, saved
from eftsym.render.initialization_plots import shaping_figure
from eftsym.render.latex import Printer
from eftsym.render.phase_plots import fixed_points_figure, phase_diagram
from eftsym.render.polishing import polished
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.theory.signal.criticality import Setting
from eftsym.theory.signal.phase_plane import PhasePlane
from eftsym.theory.signal.shaping import Shape, Shaping
from eftsym.theory.signal.tuning.block_criticality import sampled_curve
from eftsym.theory.signal.tuning.block_map import Block as RepeatedBlock


@dataclass(frozen=True, eq=False)
class _Initialization(Result):
    activation: str
    method: str
    question: str
    notes: tuple[str, ...]
    _activation: Activation = field(repr=False)
    network: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    _block: RepeatedBlock | None = field(default=None, kw_only=True, repr=False)
    _typed: tuple[str, Mapping[str, object]] | None = field(default=None, kw_only=True, repr=False)
    """The activation as the user wrote it, and its parameters' values."""
    _format: str = field(default="text", kw_only=True, repr=False)
    _standalone: bool = field(default=False, kw_only=True, repr=False)

    def latex(self, standalone: bool | None = None) -> str:
        """Paragraphs for a paper that loads amsmath and amssymb; or a whole document."""
        title, sections = self._paper()
        formula = self._formula
        echo = polished(Page(title, [activation_section(formula)], []), formula, DOUBLE_DIGITS).sections
        page = Page(title, [*echo, *pages.network_sections(self.network), *sections], [])
        return as_latex(page, Printer(), self._standalone if standalone is None else standalone)

    def __str__(self) -> str:
        return self.latex() if self._format == "latex" else super().__str__()

    @property
    def _formula(self) -> Formula:
        with warnings.catch_warnings(action="ignore"):  # The first reading gave any warning.
            return read_formula(*self._typed or (self._activation.expression, None))

    def _paper(self) -> tuple[str, list[Section]]:
        """The title, and what follows the activation and the network."""
        raise NotImplementedError

    def _solutions(self, settings: Mapping[str, Setting], instead: Setting | None) -> list[Section]:
        """`settings` are by the words that introduce them."""
        sections = pages.problem_sections(self.method, not self._block or self._block.is_plain)
        for lead, setting in settings.items():
            sections += pages.setting_sections(setting, lead)
        sections += pages.remarks(self.notes)
        sections += pages.setting_sections(instead, "An edge of chaos to use instead") if instead else []
        shown = [each.cw for each in (*settings.values(), instead) if each]
        return sections + pages.remarks([words.accuracy_in_words(*shown)] if shown else [])

    def _opening(self, name: str) -> list[Block]:
        network = [f"Network: {self.network}"] if self.network else []
        return [Heading(f"{name} of σ(x) = {self.activation}"), *network, self.question]

    def _diagram(self, settings: tuple[Setting, ...], instead: Setting | None, output: PathLike | None) -> Figure:
        """`instead` is a stable edge of chaos, for where no setting holds its variance."""
        if self._block and not self._block.is_plain:
            last = settings[-1] if settings else None
            cb = float(last.cb) if last else 0.0
            around = float(last.cw if self._block.is_normalised else last.variance) if last else None
            title = f"σ(x) = {self.activation}, C_b = {cb:.4g}, in {self.network}"
            marked = [each for each in settings if float(each.cb) == cb]
            return saved(fixed_points_figure(title, sampled_curve(self._block, cb, around or 1.0), marked), output)
        plane = PhasePlane(
            self._activation, max((float(each.variance) for each in (*settings, instead) if each), default=1)
        )
        return saved(phase_diagram(f"σ(x) = {self.activation}", plane, settings, instead), output)


@dataclass(frozen=True)
class Choice(Setting):
    """`torch` is a line that initializes one `nn.Linear` named `layer`."""

    torch: str

    @staticmethod
    def of(setting: Setting) -> "Choice":
        return Choice(**vars(setting), torch=words.torch_line(float(setting.cw), float(setting.cb)))

    def _answer(self) -> list[Block]:
        meaning = [words.CLASSES[self.universality]] if self.universality else []
        return [Table(words.setting_rows(self)), *meaning, Code(self.torch)]


@dataclass(frozen=True, eq=False)
class EdgeOfChaos(Choice, _Initialization):
    """The C_W at which χ⊥ = 1 at a fixed point of the variance."""

    _instead: Setting | None = field(default=None, kw_only=True, repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The phase diagram."""
        return self._diagram((self,), self._instead, output)

    def _paper(self) -> tuple[str, list[Section]]:
        return "The edge of chaos", self._solutions({"The edge": self}, self._instead)

    def _report(self) -> list[Block]:
        return [*self._opening("The edge of chaos"), *self._answer(), *self.notes, words.accuracy_in_words(self.cw)]


@dataclass(frozen=True, eq=False)
class CriticalPoints(_Initialization):
    """Every initialization with χ∥ = χ⊥ = 1, by ascending variance."""

    points: tuple[Choice, ...]
    stable_edge: Choice | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    """What to use where no point holds its variance, if one was found."""

    def plot(self, output: PathLike | None = None) -> Figure:
        """The phase diagram."""
        return self._diagram(self.points, self.stable_edge, output)

    def _paper(self) -> tuple[str, list[Section]]:
        leads = [f"Point {number}" for number in range(1, len(self.points) + 1)]
        settings = dict(zip(["The point"] if len(leads) == 1 else leads, self.points, strict=True))
        return "The critical points", self._solutions(settings, self.stable_edge)

    def _report(self) -> list[Block]:
        blocks = [block for point in self.points for block in point._answer()]
        accuracy = [words.accuracy_in_words(*(point.cw for point in self.points))] if self.points else []
        return [*self._opening("The critical points"), *blocks, *self.notes, *accuracy]


@dataclass(frozen=True, eq=False)
class ShapedActivation(Shape, _Initialization):
    """γ(σ(αx + β) + δ), for a network with C_W = 1 and C_b = 0. `shaped` is a formula that every command reads."""

    shaping: Shaping
    depth: int
    target: float
    shaped: str
    torch: str
    negative_slope: Scalar | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    """For a tailored rectifier, σ is replaced by the leaky ReLU of this slope."""

    def plot(self, output: PathLike | None = None) -> Figure:
        """The activation before and after shaping."""
        points = np.linspace(-4, 4, 400)
        inner = dual_of(self._activation).profile.values(float(self.input_scale) * points + float(self.input_shift))
        if self.negative_slope is not None:
            inner = np.maximum(points, float(self.negative_slope) * points)
        shaped = float(self.output_scale) * (inner + float(self.output_shift))
        title = f"σ(x) = {self.activation}, {self.shaping.upper()} at depth {self.depth}"
        original = dual_of(self._activation).profile.values(points)
        return saved(shaping_figure(title, points, original, shaped, self.negative_slope is not None), output)

    @property
    def _accuracy(self) -> str:
        return words.accuracy_in_words(self.input_scale) if self.negative_slope is None else words.BY_ROOT_SEARCH

    def _paper(self) -> tuple[str, list[Section]]:
        kind: str = self.shaping
        values = {"α": self.input_scale, "β": self.input_shift, "δ": self.output_shift, "γ": self.output_scale}
        values |= {"Q′(1)": self.variance_slope} if self._activation.structure.slopes else {}
        if self.negative_slope is not None:
            kind, values = "rectifier", {"a": self.negative_slope, "γ": self.output_scale}
        sections = pages.shaping_sections(
            kind, self.target, self.depth, bool(self.network), values, printed(self._formula).equation
        )
        return f"{self.shaping.upper()} shaping", sections + pages.remarks([*self.notes, self._accuracy])

    def _report(self) -> list[Block]:
        rows: list[tuple[str, Scalar]] = [
            ("input scale α", self.input_scale),
            ("input shift β", self.input_shift),
            ("output shift δ", self.output_shift),
            ("output scale γ", self.output_scale),
            ("Q′(1)", self.variance_slope),
        ]
        form, reached, code = "γ(σ(αx + β) + δ)", words.TARGETS[self.shaping], " With σ as `act`:"
        if self.negative_slope is not None:
            rows = [("negative slope a", self.negative_slope), ("output scale γ", self.output_scale)]
            form, reached, code = "γ·leaky_relu(x, a)", words.TARGETS["rectifier"], ""
        size = f"for {self.depth} activations" if self.network else f"at depth {self.depth}"
        among = ", as the largest over the network and its branches" if self.network else ""
        return [
            *self._opening(f"{self.shaping.upper()} shaping, {size},"),
            Table(rows),
            f"Use {form} with C_W = 1, C_b = 0 and inputs of mean square 1. Then "
            f"{reached} = {self.target:g}{among}.{code}",
            Code(self.torch),
            *self.notes,
            self._accuracy,
        ]
