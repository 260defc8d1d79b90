"""One description, run wherever its arrays are."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from eftsym.codegen.description import Function
from eftsym.codegen.targets import kernels_source
from eftsym.core.targets import Target
from eftsym.runtime.backends import holder
from eftsym.runtime.cache import load


def kernel_for_either(describe: Callable[[Target], Sequence[Function]]) -> Callable[..., Any]:
    """The last of the functions. It runs on the card if any argument is there, and is generated on its first use."""
    once = threading.Lock()

    @cache
    def compiled(target: Target) -> Callable[..., Any]:
        *_, kernel = functions = describe(target)
        return getattr(load(kernels_source(target, kernel.summary, *functions)), kernel.name)

    def run(*arguments: Any) -> Any:
        with once:
            kernel = compiled(holder(*arguments))
        return kernel(*arguments)

    return run
