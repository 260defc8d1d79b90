"""What `propagate` adds for large depth. `flow` ends at the last layer."""

from flint import arb

from eftsym.activation.activation import Activation
from eftsym.api.layer_inputs import LayerVariances
from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Kind
from eftsym.render.earned import earned_array, rounded_up
from eftsym.render.results.large_depth import DepthWidth, JacobianSpectrum, law_in_words, no_law_in_words
from eftsym.theory.signal.depth_width import LEVELS, quantiles
from eftsym.theory.signal.jacobian import jacobian_moments
from eftsym.theory.signal.propagation import Flow

_ROUNDING = 2.0**-52


def jacobian_spectrum(activation: Activation, steps: LayerVariances, flow: Flow, weights: str) -> JacobianSpectrum:
    found = jacobian_moments(activation, steps.cw, flow, weights)
    moments = earned_array(found.values, [max(error, _ROUNDING) for error in found.errors])
    kind: Kind = "exact" if flow.is_exact else "estimated"
    return JacobianSpectrum(weights, found.infinite_from, kind, rounded_up(max(found.errors)), moments)


def depth_width(activation: Activation, steps: LayerVariances, flow: Flow, width: int) -> DepthWidth:
    xi = (len(flow.states) - 1) / width
    try:
        found = quantiles(activation, steps.cw, steps.cb, flow, width)
    except UndecidedError as error:
        return DepthWidth(width, xi, None, None, None, None, None, no_law_in_words(error.message))
    worst = rounded_up(found.error + _ROUNDING)
    values = earned_array([arb(each).exp().mid() for each in found.logs], [worst] * len(LEVELS))
    return DepthWidth(width, xi, found.law, LEVELS, values, "estimated", worst, law_in_words(found))
