"""The recursion of the four-point vertex of a dense network: n times the variance of K at width n."""

import sympy
from sympy import Expr

K, C_W, V = sympy.symbols("K C_W V", positive=True)


def parallel_susceptibility(second: Expr, weighted: Expr, variance: Expr = K) -> Expr:
    """χ∥ = C_W d E σ²/dK, from `second` = E σ² and `weighted` = E[Z² σ²] with σ at √K Z.

    The derivative falls on the Gaussian density, so that σ needs none.
    """
    return C_W * (weighted - second) / (2 * variance)


def next_vertex(second: Expr, fourth: Expr, chi_parallel: Expr) -> Expr:
    """The law of total variance: the noise of this layer's own n neurons, and that of K carried forward.

    >>> next_vertex(K, 3 * K**2, C_W)
    2*C_W**2*K**2 + C_W**2*V
    """
    return C_W**2 * (fourth - second**2) + chi_parallel**2 * V
