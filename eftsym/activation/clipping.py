"""A quantizer that clips after it rounds has finitely many jumps, though its rounding alone has no end of them."""

import sympy

from eftsym.core.vocabulary import x


def clipped_inside(node: sympy.Basic, low: sympy.Expr = -sympy.oo, high: sympy.Expr = sympy.oo) -> sympy.Basic:
    """The same function, with each clip of a rounding repeated inside it. Beyond `low` and `high` values may change.

    >>> clipped_inside(sympy.Max(sympy.floor(x) / 2, -1))
    Max(-1, floor(Max(-2, x))/2)
    """
    if not (node.has(x) and node.has(sympy.floor, sympy.ceiling)):
        return node
    if isinstance(node, sympy.Max | sympy.Min):
        bounds = [part for part in node.args if not part.has(x)]
        ends = (sympy.Max(low, *bounds), high) if isinstance(node, sympy.Max) else (low, sympy.Min(high, *bounds))
        parts = [clipped_inside(part, *ends) for part in node.args]
    elif (low.is_finite or high.is_finite) and (rounding := _clipped_rounding(node, low, high)) is not None:
        return rounding
    else:
        parts = [clipped_inside(part) for part in node.args]
    return node if parts == list(node.args) else node.func(*parts)


def _clipped_rounding(node: sympy.Expr, low: sympy.Expr, high: sympy.Expr) -> sympy.Expr | None:
    offset, multiple = node.as_independent(x, as_Add=True)
    step, rounding = multiple.as_independent(x, as_Add=False)
    if not (isinstance(rounding, sympy.floor | sympy.ceiling) and step.is_nonzero):
        return None
    least, most = ((end - offset) / step for end in ((low, high) if step.is_positive else (high, low)))
    inner = sympy.Max(sympy.floor(least), sympy.Min(sympy.ceiling(most), clipped_inside(rounding.args[0])))
    return offset + step * rounding.func(inner)
