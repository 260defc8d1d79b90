"""One description, run wherever its arrays are."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from eftsym.codegen.description import Function
from eftsym.codegen.targets import kernels_source
from eftsym.core.targets import Target
from eftsym.runtime.backends import holder
from eftsym.runtime.cache import load


def kernel_for_either(describe: Callable[[Target], Sequence[Function]]) -> Callable[..., Any]:
    """The last of the functions. It runs on the card if any argument is there, and is generated on its first use."""
    once = threading.Lock()
    ready: dict[Target, Callable[..., Any]] = {}

    def run(*arguments: Any) -> Any:
        if (target := holder(*arguments)) not in ready:
            with once:
                if target not in ready:
                    *_, kernel = functions = describe(target)
                    ready[target] = getattr(load(kernels_source(target, kernel.summary, *functions)), kernel.name)
        return ready[target](*arguments)

    return run
