"""The layer of a Fourier neural operator, z′ = R σ(z) + W σ(z) + b + √γ z, from the rules of its parts.

>>> COVARIANCE
C_W*product_1_2 + C_b + K_1_2*gamma + modes
"""

import sympy

from eftsym.network.layers import act, add, dense, fourier, residual
from eftsym.symbolic import rules
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.rules import C_B, C_W, INPUT, A, B

GAMMA, MODES = sympy.symbols("gamma modes", positive=True)
_BLOCK = rules.rule(residual(act(), add(fourier(0), dense()), skip=sympy.sqrt(GAMMA)), INPUT)

COVARIANCE = _BLOCK.covariance(A, B).replace(rules.mixed, lambda *_: MODES)
next_covariance = evaluator(COVARIANCE, C_W, C_B, GAMMA, INPUT.covariance(A, B), rules.product(A, B), MODES)
"""The last argument is the part that comes through R. The rule is linear, so it holds for spectra too."""
