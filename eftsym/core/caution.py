"""Warnings about a user's input."""

import inspect
import traceback
import warnings

from eftsym.core.errors import InputWarning


def warn(message: str) -> None:
    """In the name of the user's own line of code."""
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0]
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    level = next((level for level, package in enumerate(packages, 1) if package != "eftsym"), 1)
    warnings.warn(message, InputWarning, stacklevel=level)
