"""How an experiment samples its networks, and the verdict on its checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from eftsym.checks.statistics import FALSE_ALARM_RATE, Check, all_hold, z_limit

WIDENING = 4


class Verdict(TypedDict):
    """The fields that every verified result has."""

    passed: bool
    checks: tuple[Check, ...]
    z_limit: float
    false_alarm_rate: float
    width: int
    samples: int
    seed: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Design:
    """`width` is the narrower of the two widths that are sampled. The other is `WIDENING` times it."""

    width: int
    networks: int
    depth: int
    seed: int
    threads: int | None = None

    def limit(self, checks: Sequence[Check]) -> float:
        return z_limit(len(checks), self.networks)

    def verdict(self, checks: Sequence[Check], notes: Sequence[str], limit: float | None = None) -> Verdict:
        limit = limit or self.limit(checks)
        return Verdict(
            passed=all_hold(checks, limit),
            checks=tuple(checks),
            z_limit=limit,
            false_alarm_rate=FALSE_ALARM_RATE,
            width=self.width,
            samples=self.networks,
            seed=self.seed,
            notes=tuple(notes),
        )
