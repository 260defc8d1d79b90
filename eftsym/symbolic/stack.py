"""The rules of the plain stack, as functions of any kind of number, and of SymPy's expressions.

`second`, `slope`, `rate` and `spread` are E σ², E σ′², d E σ²/dK and Var σ².

>>> K, V = sympy.symbols("K V")
>>> next_vertex(C_W, 2 * K**2, chi_parallel(C_W, 1), V)
2*C_W**2*K**2 + C_W**2*V
"""

import sympy

from eftsym.symbolic import normalised, rules
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.normalised import B1, B2, CORRELATION, GAP, PAIR_SLOPE, RISE, TANGENT, W1, W2
from eftsym.symbolic.rules import C_B, C_W, RATE, SECOND, SLOPE
from eftsym.symbolic.width.kernel import VERTEX, Average, cumulant_recursion

_CHI, _BIAS, _REST = sympy.symbols("chi bias rest")

next_variance = evaluator(rules.NEXT_VARIANCE, C_W, C_B, SECOND)
chi_parallel = evaluator(rules.CHI_PARALLEL, C_W, RATE)
chi_perp = evaluator(rules.CHI_PERP, C_W, SLOPE)
_NEXT_VERTEX = cumulant_recursion(1).formulas[VERTEX].xreplace({Average(1, 0, 1).symbol: _CHI / C_W})
next_vertex = evaluator(_NEXT_VERTEX, C_W, Average(2).symbol, _CHI, VERTEX)

unit_weight = evaluator((1 - rules.NEXT_VARIANCE.xreplace({C_W: 0})) / rules.NEXT_VARIANCE.diff(C_W), C_B, SECOND)
"""The C_W that makes the next variance 1."""

# Where two inputs have the same variance, dense() sees them only through its shares of the next one: `bias`, which is
# Γb, and `rest`, which is 1 − Γb. Both are passed, because either may be too small to be found from the other.
_EQUAL = {W1: sympy.sqrt(_REST), W2: sympy.sqrt(_REST), B1: sympy.sqrt(_BIAS), B2: sympy.sqrt(_BIAS)}
biased_value = evaluator(normalised.DENSE_CORRELATION.xreplace(_EQUAL), _BIAS, _REST, normalised.VALUE)
biased_gap = evaluator(normalised.DENSE_GAP.xreplace(_EQUAL), _REST, GAP)
biased_rise = evaluator(normalised.DENSE_RISE.xreplace(_EQUAL), _BIAS, _REST, RISE)
_BLOCK_SLOPE = normalised.BLOCK_TANGENT.diff(TANGENT)
biased_slope = evaluator(_BLOCK_SLOPE.xreplace(_EQUAL), _REST, PAIR_SLOPE)
next_tangent = evaluator(normalised.BLOCK_TANGENT.subs(_BLOCK_SLOPE, _CHI), CORRELATION, _CHI, TANGENT)
"""From the correlation after the block, and its slope in the one before."""
