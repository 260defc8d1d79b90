"""Sampled networks decide between a printed value and a corrected one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from eftsym.checks.statistics import Estimate, compare, estimate, z_limit
from eftsym.codegen.binade_fit import Doubles
from eftsym.papers.exhibit import Exhibit
from eftsym.render.report import Block, Table

_TRIALS_IN_A_RUN = 20


@dataclass(frozen=True, eq=False)
class Trial:
    """`samples` has one value for each network. A trial that is only shown has no say in the verdict."""

    quantity: str
    printed: float
    corrected: float
    samples: Doubles
    only_shown: bool = False

    @property
    def sampled(self) -> Estimate:
        return estimate(self.samples)

    def z(self, theory: float) -> float:
        return compare(self.quantity, theory, self.sampled).z

    @property
    def limit(self) -> float:
        return z_limit(_TRIALS_IN_A_RUN, len(self.samples))

    @property
    def favours_correction(self) -> bool:
        """The samples agree with the corrected value, and reject the printed one unless it is the same."""
        is_same = math.isclose(self.printed, self.corrected)
        return abs(self.z(self.corrected)) <= self.limit and (is_same or abs(self.z(self.printed)) > self.limit)


def with_error(sampled: Estimate) -> str:
    """To the second digit of the error.

    >>> with_error(Estimate(0.406712, 0.00163)), with_error(Estimate(1.6934e-5, 2.1e-7))
    ('0.4067 ± 0.0016', '1.693e-05 ± 2.1e-07')
    """
    if not sampled.error or not sampled.mean:
        return f"{sampled.mean:.6g} ± {sampled.error:.2g}"
    digits = 2 + math.floor(math.log10(abs(sampled.mean))) - math.floor(math.log10(sampled.error))
    shown = f"{sampled.mean:#.{max(digits, 1)}g}", f"{sampled.error:#.2g}"
    return " ± ".join(each.removesuffix(".") for each in shown)


def judged(setting: str, trials: Sequence[Trial], *more: Block) -> Exhibit:
    """The erratum stands if every trial that has a say favours the correction."""
    deciding = [trial for trial in trials if not trial.only_shown]
    header = ("Quantity", "As printed", "Corrected", "Sampled ± s.e.", "Samples", "z, as printed", "z, corrected")
    rows = [
        (
            *(trial.quantity, f"{trial.printed:.5g}", f"{trial.corrected:.5g}", with_error(trial.sampled)),
            len(trial.samples),
            *(f"{trial.z(theory):+.1f}" for theory in (trial.printed, trial.corrected)),
        )
        for trial in trials
    ]
    first = deciding[0]
    summary = (
        f"{first.quantity}: {first.printed:.4g} as printed, {first.corrected:.4g} corrected, "
        f"{with_error(first.sampled)} sampled."
    )
    rule = f"A value is rejected past |z| = {first.limit:.1f}."
    confirmed = all(trial.favours_correction for trial in deciding)
    return Exhibit(summary, [f"{setting} {rule}", Table(rows, header), *more], confirmed)
