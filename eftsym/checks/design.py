"""How an experiment samples its networks, and the verdict on its checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from eftsym.checks.statistics import FALSE_ALARM_RATE, WIDENING, Check, all_hold, z_limit


@dataclass(frozen=True)
class Design:
    """`width` is the narrower of the two widths that are sampled. The other is `WIDENING` times it."""

    width: int
    networks: int
    depth: int
    seed: int
    threads: int | None = None

    @property
    def widths(self) -> tuple[int, int]:
        return self.width, WIDENING * self.width

    def limit(self, checks: Sequence[Check]) -> float:
        return z_limit(len(checks), self.networks)

    def verdict(self, checks: Sequence[Check], notes: Sequence[str], limit: float | None = None) -> dict[str, Any]:
        """The fields that every verified result has."""
        limit = limit or self.limit(checks)
        return {
            "passed": all_hold(checks, limit),
            "checks": tuple(checks),
            "z_limit": limit,
            "false_alarm_rate": FALSE_ALARM_RATE,
            "width": self.width,
            "samples": self.networks,
            "seed": self.seed,
            "notes": tuple(notes),
        }
