"""What an initialization could not do. Each warning starts with the word initialize, so that one filter finds all."""

import math
from collections.abc import Iterator

from eftsym.activation.reading import read_formula
from eftsym.network import layers
from eftsym.torch._drawing import Plan
from eftsym.torch._initialized import listed
from eftsym.torch._planning import Planner
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step, ancestry
from eftsym.torch._stacks import link_to
from eftsym.torch._structure import has_matrix, owner_of

_UNSTEADY = 1e3


def unread(plan: Plan) -> str:
    if any(each.is_meta for each in plan.parameters.values()):
        return "initialize cannot draw weights on the meta device, so call to_empty first"
    return (
        "initialize found no inputs on which the model runs, and takes its layers for a plain stack in the order in "
        "which they were registered; give it `inputs`"
    )


def missed(plan: Plan) -> Iterator[str]:
    reasons = plan.skipped
    for why in dict.fromkeys(reasons[name] for name in plan.missed):
        names = [repr(name) for name in plan.missed if reasons[name] == why]
        yield f"initialize skips a matrix if {why}: {listed(names)}"


def unknown(reading: Reading) -> Iterator[str]:
    """What follows the last weights changes no scale."""
    if faults := reading.summary_of_faults(ancestry(step for step in reading.steps if has_matrix(step))):
        yield f"initialize takes what it cannot read to keep the variance: {faults}"


def strangers(reading: Reading, formula: str) -> Iterator[str]:
    """In a plain stack that is drawn for an activation that the user named."""
    wanted, places = read_formula(formula).expression, []
    for step in filter(has_matrix, reading.steps):
        if link := link_to(step):
            between = [str(each.formula) for each in link.activations]
            if [read_formula(each).expression for each in between] != [wanted]:
                places.append(f"{owner_of(link.before)!r} and {owner_of(step)!r} ({', '.join(between) or 'nothing'})")
    if places:
        yield f"initialize draws for {formula}, which is not what stands between these layers: {listed(places)}"


def unsteady(reading: Reading, planner: Planner) -> Iterator[str]:
    """A norm of a small signal makes its gradient large, and does no harm. So their product is what counts."""
    matrices = [step for step in reading.path if has_matrix(step)]
    if not matrices or any(planner.nodes[step] in planner.unknown or step.fault for step in reading.path):
        return
    gradients = planner.balance.gradients(planner.nodes[reading.end])
    way = [step for step in reading.trunk if step.inputs and step.number >= matrices[0].number - 1]
    sizes = {step: planner.variance(step) for step in way}
    products = {step: gradients[planner.nodes[step]] * sizes[step] for step in way}
    pooling = math.prod(_pooled(step) for step in way)
    for what, values, slack in (("variance", sizes, 1.0), ("gradient", products, pooling)):
        first, last = (values[way[at]] for at in (0, -1))
        ratio = (last / first if what == "variance" else first / last) if first and last else math.nan
        if not 1 / (_UNSTEADY * slack) < ratio < _UNSTEADY * (1 / first if what == "variance" and first < 1 else 1):
            change = "is lost" if math.isnan(ratio) else f"changes by a factor of {ratio:.2g}"
            yield (
                f"initialize cannot hold the {what} steady by the weights that it may change: over the whole model it "
                f"{change}; diagnose shows where"
            )
            return


def _pooled(step: Step) -> float:
    is_mean = isinstance(step.layer, layers.avg_pool | layers.global_pool)
    return step.inputs[0].space.points / step.space.points if is_mean else 1
