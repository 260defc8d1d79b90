"""An enclosure of the bivariate normal distribution function, by Owen's T and its alternating series."""

from flint import arb, ctx

_SPARE_BITS = 16


def orthant(h: arb, k: arb, r: arb) -> arb:
    """P(X < h, Y < k) for standard normal X and Y of correlation r. Its absolute error is that of the precision.

    The part of the ball `r` that lies beyond ±1 is ignored.

    >>> print(orthant(arb(0), arb(0), arb(0.5)).str(10, radius=False))
    0.3333333333
    """
    if not (h.is_finite() and k.is_finite() and r.is_finite()) or abs(r) > 1:
        return arb("nan")
    centre = h.mid(), k.mid(), _clipped(r.mid())
    with ctx.workprec(ctx.prec + _SPARE_BITS):
        # The derivative in h is at most φ(h), and that in arcsin r at most √(φ(h) φ(k) / 2π).
        densities = [(-(each.abs_lower() ** 2) / 2).exp() for each in (h, k)]
        turn = _clipped(r.upper()).asin() - _clipped(r.lower()).asin() if r.rad() else 0
        spread = densities[0] * h.rad() + densities[1] * k.rad() + (densities[0] * densities[1]).sqrt() * turn
        return _at_point(*centre) + arb(0, spread.abs_upper())


def _clipped(r: arb) -> arb:
    return arb(1) if r > 1 else arb(-1) if r < -1 else r


def _normal(z: arb) -> arb:
    return (-z / arb(2).sqrt()).erfc() / 2


def _at_point(h: arb, k: arb, r: arb) -> arb:
    if r == 1:
        return _normal(h.min(k))
    if r == -1:
        return (_normal(h) - _normal(-k)).max(arb(0))
    if h == 0 and k == 0:
        return 0.25 + r.asin() / (2 * arb.pi())
    sine = ((1 - r) * (1 + r)).sqrt()
    total = arb(-0.5 if (h < 0) != (k < 0) else 0)
    for one, other in ((h, k), (k, h)):
        total += _normal(one) / 2 - (-1 if one < 0 else 1) * _wedge(abs(one), (other - r * one) / sine)
    return total


def _wedge(base: arb, height: arb) -> arb:
    """Owen's T(base, height/base) for base ≥ 0."""
    if not abs(height) > base:
        return _owen(base, height / base)
    sign, height = height.sgn(), abs(height)
    left, right = _normal(-base), _normal(-height)
    return sign * ((left + right) / 2 - left * right - _owen(height, base / height))


def _owen(h: arb, a: arb) -> arb:
    """2π T(h, a) = arctan a − Σ (−1)^j a^(2j+1) P(N > j)/(2j + 1), where N is Poisson with the mean h²/2.

    The sum is a mixture of series of exp(−t a²) with t > 0, so for every a its rest is less than the next term.
    """
    mean = h * h / 2
    if mean > ctx.prec or not mean.rad() < 1:
        return arb(0, _normal(-h.abs_lower()).abs_upper())
    chance = (-mean).exp()
    tail, power, ratio, total = 1 - chance, a, -a * a, a.atan()
    least = arb(2) ** (_SPARE_BITS // 2 - ctx.prec)
    for j in range(1, 8 * ctx.prec):
        term = power * tail / (2 * j - 1)
        if not abs(term) > least:
            break
        chance *= mean / j
        total, tail, power = total - term, tail - chance, power * ratio
    else:
        return arb("nan")
    return (total + arb(0, term.abs_upper())) / (2 * arb.pi())
