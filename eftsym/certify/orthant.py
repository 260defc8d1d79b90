"""An enclosure of the bivariate normal distribution function, as two wedges in the manner of Owen's T.

A far tail keeps its digits, because in a kernel it is multiplied by a large exponential.
"""

import math

from flint import acb, arb, ctx

_SPARE_BITS = 16


def orthant(h: arb, k: arb, r: arb, tails: bool = True) -> arb:
    """P(X < h, Y < k) for standard normal X and Y of correlation r. The part of `r` beyond ±1 is ignored.

    Without `tails` it is quicker, and what lies below exp(−precision/2) is only bounded.

    >>> print(orthant(arb(0), arb(0), arb(0.5)).str(10, radius=False))
    0.3333333333
    """
    if not (h.is_finite() and k.is_finite() and r.is_finite()) or abs(r) > 1:
        return arb("nan")
    centre = h.mid(), k.mid(), _clipped(r.mid())
    with ctx.workprec(ctx.prec + _SPARE_BITS):
        return _at_point(*centre, tails) + arb(0, _spread(h, k, r).abs_upper())


def _spread(h: arb, k: arb, r: arb) -> arb:
    """By the mean value theorem, with bounds on the derivatives in h, k and arcsin r."""
    sine, spread = ((1 - r) * (1 + r)).sqrt(), arb(0)
    for own, other in ((h, k), (k, h)):
        score = (other - r * own) / sine
        spread += _bell(own) * own.rad() * (_normal(score.upper()) if score.is_finite() else 1)
    turn = _clipped(r.upper()).asin() - _clipped(r.lower()).asin() if r.rad() else 0
    return spread + _bell(k) * (_bell(score) if score.is_finite() else 1) * turn


def _bell(z: arb) -> arb:
    """At least φ on the ball."""
    return (-(z.abs_lower() ** 2) / 2).exp() / 2


def _clipped(r: arb) -> arb:
    return arb(1) if r > 1 else arb(-1) if r < -1 else r


def _normal(z: arb) -> arb:
    return (-z / arb(2).sqrt()).erfc() / 2


def _at_point(h: arb, k: arb, r: arb, tails: bool) -> arb:
    if r == 1:
        return _normal(h.min(k))
    if r == -1:
        return (_normal(h.min(k)) - _normal(-h.max(k))).max(arb(0))
    if h == 0 and k == 0:
        return 0.25 + r.asin() / (2 * arb.pi())
    sine = ((1 - r) * (1 + r)).sqrt()
    total = arb(int(h >= 0 and k >= 0))
    for own, other in ((h, k), (k, h)):
        with ctx.workprec(2 * ctx.prec):  # Near r = ±1 this cancels.
            rise = r * own - other
        total += (1 if own < 0 else -1) * _wedge(abs(own), rise / sine, tails)
    return total


def _wedge(base: arb, height: arb, tails: bool) -> arb:
    """Φ(−base)/2 − T(base, height/base): the chance that a standard point has x > base and y/x > height/base."""
    if height < 0:
        return _normal(-base) - _wedge(base, -height, tails)
    if base == 0:
        return arb(0) if height > 0 else arb(0, 0.5)
    exponent = (base * base + height * height) / 2
    if exponent > ctx.prec / 2:
        return (_far_wedge(base, height) if tails else arb(0, 1)) * (-exponent).exp()
    if not exponent < ctx.prec:
        return arb(0, _normal(-base).abs_upper())
    # The series has an absolute error. So it takes an exact height, and the derivative in that bounds the rest.
    slack = arb(0, (height.rad() * (-exponent).exp() * base / exponent).abs_upper())
    height = height.mid()
    with ctx.workprec(ctx.prec + math.ceil(float(exponent) / math.log(2))):
        tail = _normal(-base)
        if height <= base:
            return tail / 2 - _owen(base, height / base) + slack
        return _normal(-height) * (tail - 0.5) + _owen(height, base / height) + slack


def _far_wedge(base: arb, height: arb) -> arb:
    """The wedge over the exponential at its corner, as an integral along its edge."""
    reach = (2 * ctx.prec / (height + (height * height + 2 * ctx.prec).sqrt())).mid()
    start = base * base + height * height

    def integrand(t: acb, _: bool) -> acb:
        s = t * reach
        return (-s * (height + s / 2)).exp() * start / (start + s * (2 * height + s))

    rest = integrand(acb(1), False).real / (height + reach)
    inner = acb.integral(integrand, 0, 1).real * reach + arb(0, rest.abs_upper())
    return inner * base / start / (2 * arb.pi())


def _owen(h: arb, a: arb) -> arb:
    """2π T(h, a) = arctan a − Σ (−1)^j a^(2j+1) P(N > j)/(2j + 1), where N is Poisson with the mean h²/2.

    The sum is a mixture of series of exp(−t a²) with t > 0, so its rest is less than the next term.
    """
    mean = h * h / 2
    chance = (-mean).exp()
    tail, power, ratio, total = 1 - chance, a, -a * a, a.atan()
    least = arb(2) ** (_SPARE_BITS // 2 - ctx.prec)
    for j in range(1, 8 * ctx.prec):
        term = power * tail / (2 * j - 1)
        if not abs(term) > least:
            return (total + arb(0, term.abs_upper())) / (2 * arb.pi())
        chance *= mean / j
        total, tail, power = total - term, tail - chance, power * ratio
    return arb("nan")
