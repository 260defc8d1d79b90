"""Fuses the nodes of a segment into steps, each of which is one pass over its pairs."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from eftsym.codegen.network_cells import CellCode, SeriesCode
from eftsym.codegen.network_layers import Fused, Operation
from eftsym.network.graph import Graph
from eftsym.symbolic.nodes import rule_at
from eftsym.theory.gram.networks.segments import Segment

_MOST_TAPS, _MOST_NODES = 9, 12
_NO_WINDOW = [(0, 0)] * 3


@dataclass
class Step:
    """Its inputs and outputs are nodes, or a window's partial sums. `nodes` are those whose rules it applies."""

    inputs: list[Hashable]
    window: list[tuple[int, int]] = field(default_factory=lambda: _NO_WINDOW)
    windowed: Hashable = None
    """What the first input becomes under the window, if there is one."""
    nodes: list[int] = field(default_factory=list)
    outputs: list[Hashable] = field(default_factory=list)
    kind: Fused | str = "fused"


def steps_of(graph: Graph, segment: Segment, codes: Mapping[int, CellCode]) -> list[Step]:
    """A step has one activation at most, and ends with its block, so that a deep network has few kinds to compile."""
    steps: list[Step] = []
    for index in segment.nodes:
        node = graph[index]
        if not index:
            steps.append(Step([], nodes=[0], kind="products"))
        elif index in segment.windows:
            steps += _passes(node.inputs[0], index, segment.windows[index])
        elif isinstance(codes.get(index), SeriesCode):
            steps.append(Step([node.inputs[0]], nodes=[index], kind="series"))
        else:
            last = steps[-1] if steps and steps[-1].kind == "fused" and not node.starts_block else None
            if not last or len(last.nodes) >= _MOST_NODES or (index in codes and any(map(codes.get, last.nodes))):
                steps.append(last := Step([]))
            at_hand = [last.windowed, *last.inputs[last.windowed is not None :], *last.nodes]
            last.inputs += dict.fromkeys(each for each in node.inputs if each not in at_hand)
            last.nodes.append(index)
    read = {each for step in steps for each in step.inputs} | {sink.source for sink in segment.sinks}
    for step in steps:
        step.outputs = [each for each in (step.windowed, *step.nodes) if each in read]
        step.kind = _fused(graph, step, codes, bool(segment.windows)) if step.kind == "fused" else step.kind
    return steps


def _passes(source: Hashable, index: int, window: list[tuple[int, int]]) -> list[Step]:
    """A large window is taken one axis at a time."""
    axes = [axis for axis, reach in enumerate(window) if any(reach)]
    if math.prod(sum(reach) + 1 for reach in window) <= _MOST_TAPS:
        return [Step([source], window, index)]
    names: list[Hashable] = [source, *((index, axis) for axis in axes[:-1]), index]
    along = ([reach if at == axis else (0, 0) for at, reach in enumerate(window)] for axis in axes)
    return [Step([names[at]], each, names[at + 1]) for at, each in enumerate(along)]


def _fused(graph: Graph, step: Step, codes: Mapping[int, CellCode], has_windows: bool) -> Fused:
    values = [*([step.windowed] if step.windowed is not None else step.inputs[:1]), *step.inputs[1:], *step.nodes]
    operations = []
    for index in step.nodes:
        code = codes.get(index)
        assert not isinstance(code, SeriesCode)
        operations.append(Operation(rule_at(graph, index), tuple(map(values.index, graph[index].inputs)), code))
    sizes = tuple(sum(reach) + 1 for reach in step.window)
    return Fused(len(step.inputs), sizes, tuple(operations), tuple(map(values.index, step.outputs)), has_windows)
