"""Whole modules for either target. Their functions have the same names and arguments in both."""

from collections.abc import Sequence
from typing import Any

from eftsym.codegen.description import Function
from eftsym.codegen.numba_printer import numba_definitions
from eftsym.codegen.templates import render
from eftsym.core.targets import Target


def kernels_source(target: Target, summary: str, *functions: Function) -> str:
    """A module that defines the functions and nothing else."""
    return module_source("kernels.py.jinja", target, functions, summary=summary)


def module_source(template: str, target: Target, functions: Sequence[Function], **values: Any) -> str:
    """In the template, `xp` makes arrays where the kernels run, and `public` goes before each function for users."""
    if target == "numba":
        words = {"xp": "np", "library": "Numba", "public": "", "definitions": numba_definitions(*functions)}
    else:
        from eftsym.codegen.cuda_printer import cupy_definitions

        words = {"xp": "cp", "library": "CuPy", "public": "@like_input\n", "definitions": cupy_definitions(*functions)}
    return render(template, cupy=target == "cupy", **words, **values)
