"""What an initialization could not do. Each warning starts with the word initialize, so that one filter finds all."""

from collections.abc import Iterator

from eftsym.activation.reading import read_formula
from eftsym.render.phrases import listed
from eftsym.torch._drawing import Plan
from eftsym.torch._planning import Planner
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import ancestry
from eftsym.torch._stacks import link_to
from eftsym.torch._structure import has_matrix, owner_of, pooling_after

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
        yield f"initialize skips a matrix that is {why}: {listed(names)}"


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


def of_graph(reading: Reading, planner: Planner) -> list[str]:
    return [*missed(planner.plan), *_unsteady(reading, planner)]


def _unsteady(reading: Reading, planner: Planner) -> Iterator[str]:
    """A norm brings a small signal up to 1 and makes its gradient large, and neither does harm."""
    first = next((step for step in reading.trunk if any("weight" in each.slots for each in ancestry([step]))), None)
    if first is None or any(planner.nodes[step] in planner.unknown or step.fault for step in reading.path):
        return
    start, end = planner.variance(first), planner.variance(reading.end)
    gradient = planner.balance.gradients(planner.nodes[reading.end])[planner.nodes[first]]
    pooling = pooling_after(reading, reading.trunk[0])
    if not min(start, 1) / _UNSTEADY < end < max(start, 1) * _UNSTEADY:
        what = f"the variance steady, which goes from {start:.2g} to {end:.2g}"
    elif not 1 / (_UNSTEADY * pooling) < gradient * start / end < _UNSTEADY:
        what = f"the gradient steady, whose squared norm changes by a factor of {gradient:.2g} on its way back"
    else:
        return
    yield f"initialize cannot hold {what}. No weights that it may change would; diagnose shows where it happens"
