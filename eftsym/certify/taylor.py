"""Taylor coefficients of an expression at a real ball, enclosed, without differentiating it symbolically."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sympy
from flint import acb, arb, arb_series, ctx

from eftsym.certify.balls import AnalyticBalls, ball, context_lock
from eftsym.certify.program import Operation, translate, whole_power


def _inverse(series: arb_series) -> arb_series:
    if series[0].contains(0):
        raise ZeroDivisionError
    return series.inv()


def _log(series: arb_series) -> arb_series:
    if not series[0] > 0:
        raise ZeroDivisionError
    return series.log()


def _sigmoid(series: arb_series) -> arb_series:
    if series[0].mid() > 0:
        return _inverse(1 + (-series).exp())
    return 1 - _inverse(1 + series.exp())


def _softplus(series: arb_series) -> arb_series:
    return series + _log(1 + (-series).exp()) if series[0].mid() > 0 else _log(1 + series.exp())


def _asinh(series: arb_series) -> arb_series:
    return (series.derivative() * (1 + series * series).rsqrt()).integral()


def _sharp_head(name: str, expand: Operation) -> Operation:
    """Take the constant term from the function itself, which does not cancel."""
    function = AnalyticBalls.functions[name]
    return lambda series: arb_series([function(acb(series[0])).real, *expand(series).coeffs()[1:]], prec=ctx.cap)


class _Series:
    functions: dict[str, Operation] = {  # noqa: RUF012
        **{name: getattr(arb_series, name) for name in ("exp", "sin", "cos", "atan", "erf", "erfc")},
        "log": _log,
        "tanh": _sharp_head("tanh", lambda series: 2 * _sigmoid(2 * series)),
        "sigmoid": _sharp_head("sigmoid", _sigmoid),
        "softplus": _sharp_head("softplus", _softplus),
        "asinh": _sharp_head("asinh", _asinh),
    }

    def constant(self, number: sympy.Expr) -> arb_series:
        return arb_series([ball(number)], prec=ctx.cap)

    def power(self, exponent: sympy.Expr) -> Operation:
        if not exponent.is_Integer:
            return lambda series: (_log(series) * ball(exponent)).exp()
        whole = int(exponent)
        return lambda series: whole_power(series if whole > 0 else _inverse(series), abs(whole))


@contextmanager
def _series_length(terms: int) -> Iterator[None]:
    with context_lock:
        previous, ctx.cap = ctx.cap, terms
        try:
            yield
        finally:
            ctx.cap = previous


def expander(expression: sympy.Expr, terms: int) -> Callable[[arb], list[arb] | None]:
    """From a ball to f, f′, f″/2, … on it; None where f is not shown to be analytic there."""
    with _series_length(terms + 1):
        run = translate(_Series(), [expression])

    def expand(at: arb) -> list[arb] | None:
        with _series_length(terms + 1):
            try:
                (series,) = run(arb_series([at, 1], prec=terms + 1))
            except (ZeroDivisionError, ValueError):
                return None
        coefficients = [series[order] for order in range(terms)]
        return coefficients if all(coefficient.is_finite() for coefficient in coefficients) else None

    return expand
