"""The four-point vertex of a Fourier neural operator without a skip, to first order in 1/n.

The state is the spectrum K̂ that the channels are drawn from, with an entry for each mode, and Γ = n Cov(K̂, K̂).
A covariance is bilinear. So it is enough to let the output at f answer one mode h, and that at g one mode k. The
formulas are then summed over every index that stands twice in a product.
"""

import sympy
from sympy import Expr, S

from eftsym.symbolic.wick import covariance, wick_moment
from eftsym.symbolic.width.moments import Index, cumulants_from
from eftsym.symbolic.width.neuron import Mean, price
from eftsym.symbolic.width.total_cumulance import Coefficient, next_coefficients

C_F, C_G, K_F, M_FG, J_FH, J_GK = sympy.symbols("C_f C_g K_f M_f_g J_f_h J_g_k")
GAMMA_FG, GAMMA_HK = sympy.symbols("Gamma_f_g Gamma_h_k")
SAME, OPPOSITE = sympy.symbols("delta_f_g delta_f_minus_g")
SLOPES_FH, BEND_F = sympy.symbols("chi_f_minus_h B_f")
"""FT E σ′(X)σ′(Y) at f − h, and FT E σ″(X)σ(Y) at f."""


def next_vertex() -> Expr:
    """Γ(f,g) of the next layer. One channel adds C(f) |FT σ(z)(f)|² to its spectrum.

    >>> sympy.factor(next_vertex())
    C_f*C_g*(Gamma_h_k*J_f_h*J_g_k + M_f_g)
    """
    return _covariance_of_means(C_F * J_FH, C_G * J_GK, C_F * C_G * M_FG, GAMMA_HK)


def power_covariance() -> Expr:
    """U(f,g), for the mean over channels of |ẑ(f)|². Given K̂, its mean is K̂(f) itself.

    >>> power_covariance()
    Gamma_f_g + K_f**2*delta_f_g + K_f**2*delta_f_minus_g
    """
    # |ẑ(f)|² = ẑ(f) ẑ(−f). The four factors are at f, −f, g and −g, and two are correlated if their modes add up to 0.
    own = cumulants_from(lambda index: wick_moment([index[0], index[0], index[1], index[1]]))((1, 1))
    deltas = {(1, 3): OPPOSITE, (2, 4): OPPOSITE, (1, 4): SAME, (2, 3): SAME}
    own = own.xreplace({covariance(*pair): K_F * delta for pair, delta in deltas.items()})
    return _covariance_of_means(S.One, S.One, own.xreplace({SAME**2: SAME, OPPOSITE**2: OPPOSITE}), GAMMA_FG)


def response() -> Expr:
    """J(f,h) = ∂S(f)/∂K(h). The mode h adds 1 to the variances of X and Y, and its wave to their covariance.

    >>> response()
    B_f + chi_f_minus_h
    """
    product, wave = sympy.symbols("product wave")
    changes = {(0, 0): S.One, (1, 1): S.One, (0, 1): wave}
    moved = sympy.Add(*(change * price(Mean(product, 0, 0), pair) for pair, change in changes.items()))
    # A wave shifts the transform by its mode. X and Y have the same law.
    transforms = {wave * Mean(product, 1, 1): SLOPES_FH, Mean(product, 2, 0): BEND_F, Mean(product, 0, 2): BEND_F}
    return moved.xreplace(transforms)


def _covariance_of_means(left: Expr, right: Expr, own: Expr, state: Expr) -> Expr:
    """From the two outputs' slopes, one channel's covariance of them, and the state's covariance."""
    known: dict[tuple[Index, Index, int], Expr] = {
        ((1, 0), (1, 0), 0): left,
        ((0, 1), (0, 1), 0): right,
        ((1, 1), (0, 0), 0): own,
    }
    wanted = Coefficient((1, 1), 1)
    return next_coefficients(2, 1, lambda each: state if each == wanted else 0, lambda *key: known.get(key, S.Zero))[
        wanted
    ]
