"""Theory of wide random neural networks, for any activation function.

Each command is one function of the same name. The names exported here are the whole public interface; they load on
first use, so that importing eftsym costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eftsym.core.errors import EftsymError, InputError, UndecidedError
from eftsym.core.scalar import Scalar

if TYPE_CHECKING:
    from eftsym.api.activations import activations as activations
    from eftsym.api.classify import classify as classify
    from eftsym.api.derive import derive as derive
    from eftsym.api.field import field as field
    from eftsym.api.fno import fno as fno
    from eftsym.api.generate import generate as generate
    from eftsym.api.gram import gram as gram
    from eftsym.api.init import init as init
    from eftsym.api.kernel import kernel as kernel
    from eftsym.api.moments import moments as moments
    from eftsym.api.phases import phases as phases
    from eftsym.api.propagate import propagate as propagate
    from eftsym.api.report import report as report
    from eftsym.api.spectrum import spectrum as spectrum
    from eftsym.api.verify import verify as verify
    from eftsym.papers.reproduce import reproduce as reproduce

__version__ = "0.1.0"

_COMMANDS = (
    "activations",
    "classify",
    "derive",
    "field",
    "fno",
    "generate",
    "gram",
    "init",
    "kernel",
    "moments",
    "phases",
    "propagate",
    "report",
    "reproduce",
    "spectrum",
    "verify",
)

__all__ = ["EftsymError", "InputError", "Scalar", "UndecidedError"]
__all__ += _COMMANDS


def __getattr__(name: str) -> Any:
    if name not in _COMMANDS:
        raise AttributeError(f"module 'eftsym' has no attribute {name!r}")
    folder = "papers" if name == "reproduce" else "api"
    return getattr(import_module(f"eftsym.{folder}.{name}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
