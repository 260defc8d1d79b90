"""What `initialize` returns: the answer of `init` that it used, with what it did to the model."""

from dataclasses import dataclass, field
from typing import Any

from eftsym.render.phrases import listed
from eftsym.render.report import Block, Table, as_text
from eftsym.render.results.init import Choice, EdgeOfChaos, ShapedActivation
from eftsym.render.results.result import jsonable
from eftsym.torch._drawing import Plan

_BY_GRAPH = (
    "The model is no plain stack, so the C_W and C_b above serve only in long plain stretches. Every other matrix is "
    "scaled for what it feeds; `read` shows the scales."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Changes:
    """Each parameter is in `changed` or in `skipped`, by its name in `named_parameters`."""

    changed: list[str] = field(repr=False)
    skipped: list[str] = field(repr=False)
    reasons: dict[str, str] = field(repr=False)
    """For each that is skipped."""
    _is_stack: bool = field(repr=False)

    def _changes(self) -> list[Block]:
        groups = {why: [name for name in self.skipped if self.reasons[name] == why] for why in self.reasons.values()}
        rows = [("changed", listed(self.changed)), *((f"skipped: {why}", listed(each)) for why, each in groups.items())]
        return [*([] if self._is_stack else [_BY_GRAPH]), Table(rows)]


@dataclass(frozen=True, eq=False)
class InitializedAtPoint(_Changes, Choice):
    def to_dict(self) -> dict[str, Any]:
        return jsonable(self)

    def __str__(self) -> str:
        return as_text([*self._answer()[:-1], *self._changes()])


@dataclass(frozen=True, eq=False)
class InitializedAtEdge(_Changes, EdgeOfChaos):
    def _report(self) -> list[Block]:
        return [*super()._report(), *self._changes()]


@dataclass(frozen=True, eq=False)
class InitializedByShaping(_Changes, ShapedActivation):
    def _report(self) -> list[Block]:
        return [*super()._report(), *self._changes()]


Initialized = InitializedAtPoint | InitializedAtEdge | InitializedByShaping
_KINDS: dict[type, Any] = {
    Choice: InitializedAtPoint,
    EdgeOfChaos: InitializedAtEdge,
    ShapedActivation: InitializedByShaping,
}


def initialized(answer: Choice | ShapedActivation, plan: Plan, is_stack: bool) -> Initialized:
    reasons = plan.skipped
    return _KINDS[type(answer)](
        **vars(answer), changed=list(plan.changed), skipped=list(reasons), reasons=reasons, _is_stack=is_stack
    )
