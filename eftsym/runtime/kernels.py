"""One description, run wherever its arrays are. A kernel is described once, and its source is kept in the cache."""

import io
import pickle
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import ModuleType
from typing import Any

from eftsym.codegen.description import Function, Kernel
from eftsym.codegen.targets import kernels_source
from eftsym.core.remembering import remembered
from eftsym.core.targets import Target
from eftsym.runtime.backends import holder

Describer = Callable[[Target], Sequence[Function]]
"""Its source is kept if it is a module's function or a `partial` of one. The arguments must be all that it reads."""


def kernel_for_either(describe: Describer) -> Callable[..., Any]:
    """The last of the functions. It runs on the card if any argument is there, and is generated on its first use."""
    once = threading.Lock()
    ready: dict[Target, Callable[..., Any]] = {}

    def run(*arguments: Any) -> Any:
        if (target := holder(*arguments)) not in ready:
            with once:
                if target not in ready:
                    name, source = _remembered_call(_named_source, describe, target)
                    ready[target] = getattr(_load(source), name)
        return ready[target](*arguments)

    return run


def kernels_module(target: Target, *builders: Callable[[], Kernel]) -> ModuleType:
    """The kernels that these functions build, by their names. The builders are a module's functions."""
    return generated_module(_built_source, target, builders)


@cache
def generated_module(write: Callable[..., str], *arguments: Any, **options: Any) -> ModuleType:
    """The module whose source `write` gives for these arguments."""
    return _load(_remembered_call(write, *arguments, **options))


def _load(source: str) -> ModuleType:
    from eftsym.runtime.cache import load  # It imports Numba, which a command that runs no kernel should not wait for.

    return load(source)


def _built_source(target: Target, builders: Sequence[Callable[[], Kernel]]) -> str:
    kernels = [build() for build in builders]
    return kernels_source(target, f"Defines {', '.join(kernel.name for kernel in kernels)}.", *kernels)


def _named_source(describe: Describer, target: Target) -> tuple[str, str]:
    *_, kernel = functions = describe(target)
    return kernel.name, kernels_source(target, kernel.summary, *functions)


def _remembered_call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The key is a pickle, since the `repr` of an expression leaves out digits and assumptions."""
    call, key = partial(function, *arguments, **options), io.BytesIO()
    pickler = pickle.Pickler(key)
    pickler.fast = True  # Equal calls give equal bytes, whichever of their parts are the same object.
    try:
        pickler.dump(call)
    except (pickle.PicklingError, AttributeError):  # A lambda or a closure has no name to be found by.
        return call()
    return remembered("source", key.getvalue(), call)
