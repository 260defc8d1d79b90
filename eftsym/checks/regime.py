"""What a sampled slope says of the regime. A chord is less steep than κ′(1), so it can only show high disorder."""

import math

from eftsym.checks.statistics import Check


def sampled_regime(slope: Check, is_chord: bool, limit: float) -> str:
    if _excess(slope) > limit:
        return "high-disorder"
    return "low-disorder" if _excess(slope) < -limit and not is_chord else "unresolved"


def claim_check(claim: str, slope: Check, is_chord: bool) -> Check:
    """Its z counts only what speaks against the claim."""
    excess = _excess(slope)
    against = {"low-disorder": max(excess, 0), "sparse": excess, "high-disorder": min(excess, 0)}[claim]
    return Check(f"claim: {claim}", 1.0, slope.sampled, slope.error, float(max(against, 0) if is_chord else against))


def _excess(slope: Check) -> float:
    """Over 1, in standard errors."""
    return (slope.sampled - 1) / slope.error if slope.error else math.copysign(math.inf, slope.sampled - 1)
