"""Runs a list of a network's steps: on the processor in one call, which never returns to Python between them."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from eftsym.codegen.network_frame import PARAMETERS
from eftsym.codegen.network_steps import Kind, program_module, step_module
from eftsym.core.targets import Target
from eftsym.runtime.kernels import generated_module

_COMPILING = threading.Lock()


def program_runner(target: Target, kinds: Sequence[Kind], ntk: bool) -> Callable[..., None]:
    """`run(program, table, left, right, work)`. A row of the program is the number of a kind, and its four scalars."""
    with _COMPILING:
        steps = [generated_module(step_module, target, kind, ntk).network_step for kind in kinds]
        if target == "cupy":
            return partial(_launch_each, steps)
        from eftsym.runtime.cache import address_of

        examples = [np.empty(1) if hasattr(each, "rank") else 0 for each in PARAMETERS]
        return partial(generated_module(program_module).run, np.array([address_of(each, examples) for each in steps]))


def _launch_each(steps: Sequence[Callable[..., None]], program: Any, *arrays: Any) -> None:
    for kind, *scalars in program.tolist():
        steps[kind](*scalars, *arrays, arrays[-1])
