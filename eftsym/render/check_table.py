"""The table of z-scores."""

import math
from collections.abc import Sequence

from eftsym.checks.statistics import Check
from eftsym.render.report import Table


def check_table(checks: Sequence[Check], limit: float) -> Table:
    return Table([_row(check, limit) for check in checks], ("check", "theory", "sampled", "error", "z"))


def _row(check: Check, limit: float) -> tuple[str, ...]:
    """Values are shown to the second digit of the error."""
    ratio = abs(check.sampled) / check.error if check.error and math.isfinite(check.sampled) else 1
    digits = min(12, max(2, math.floor(math.log10(max(ratio, 1))) + 2))
    z = f"{check.z:+.2f}" + ("" if abs(check.z) <= limit else "  FAILS")
    theory, sampled = (f"{value:#.{digits}g}".removesuffix(".") for value in (check.theory, check.sampled))
    return check.name, theory, sampled, f"{check.error:.1e}", z
