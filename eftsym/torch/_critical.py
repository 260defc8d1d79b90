"""`initialize` by a critical point or an edge of chaos."""

from contextlib import suppress
from functools import cache, partial

from eftsym.activation.reading import read_formula
from eftsym.api.init import init
from eftsym.api.inputs import Constant, read_activation
from eftsym.core.errors import UndecidedError
from eftsym.network import layers
from eftsym.render.results.init import Choice, EdgeOfChaos
from eftsym.theory.signal.criticality import loses_gradient
from eftsym.torch import _caveats
from eftsym.torch._planning import Planner
from eftsym.torch._predicting import activation_of
from eftsym.torch._stacks import Scales
from eftsym.torch._survey import NO_ACTIVATION, Survey
from eftsym.torch._targets import Targets

_NO_STRETCH = "initialize uses method='edge' for plain stretches of three or more activations, and this model has none"


def plan_critical(survey: Survey, method: str, cb: Constant | None) -> Choice:
    chosen = cache(_point if method == "point" else partial(init, cb=cb))

    def scales_of(layer: layers.act) -> Scales | None:
        with suppress(UndecidedError):
            return _scales(chosen(survey.named or read_formula(str(layer.formula)).text))
        return None

    formula = survey.named or survey.usual_formula()
    if survey.graph is None:
        survey.plan_stack(_scales(chosen(formula)))
        is_used = True
    else:
        targets = Targets(survey.graph, scales_of, is_shaped=False)
        survey.warnings += _caveats.of_graph(survey.graph, Planner(survey.graph, survey.plan, targets, activation_of))
        is_used = bool(targets.stacks)
    try:
        answer = chosen(formula)
    except UndecidedError:  # The graph did not need it.
        answer = _point(NO_ACTIVATION)
    if method == "edge" and not is_used:
        survey.warnings.append(_NO_STRETCH)
    elif isinstance(answer, EdgeOfChaos) and answer.stability == "unstable":
        survey.warnings += answer.notes
    return answer


def _scales(choice: Choice) -> Scales:
    return Scales(float(choice.cw), float(choice.cb), float(choice.variance))


def _point(formula: str) -> Choice:
    found = init(formula, method="point")
    point = next((point for point in found.points if point.stability != "unstable"), None)
    if point is None or (found.stable_edge and loses_gradient(read_activation(formula)[1], point)):
        point = found.stable_edge
    if point is None:
        fault = f"{found.activation} has no critical point that holds its variance, and no stable edge of chaos"
        raise UndecidedError("no-solution", f"{fault}; try method='shape'")
    return point
