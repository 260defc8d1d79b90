"""Run the real function: to learn what it takes, and to hold its reading against it."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import sympy

from eftsym.activation.activation import analyse
from eftsym.activation.python.operations import Kind
from eftsym.core.budget import within
from eftsym.core.errors import EftsymError, InputError
from eftsym.core.vocabulary import x

# Out of order, so that a function which sorts or accumulates its entries is found out.
_PROBES = (1.21, -2.9, 6.7, -0.083, 0.43, -7.3, 3.7, -0.61, 9.4, 0.047, -1.37, 5.1)
_BESIDE = 1e-3
_NARROWEST = 1e-5
_MOST_PIECES = 64
_SECONDS = 2.0
_AGREEMENT = 1e-6
_AGREEMENT_IN_SINGLES = 1e-4


@dataclass(frozen=True)
class Caller:
    """A way to call the function. Each point fills an array of `shape`, or with None it is passed by itself."""

    function: Callable[..., Any]
    kind: Kind
    shape: tuple[int, ...] | None
    precision: str = "float64"

    def argument(self, points: Sequence[float]) -> Any:
        values = np.array(points, self.precision).reshape(-1, *[1] * len(self.shape or ()))
        values = values[0] if self.shape is None else np.broadcast_to(values, (len(points), *self.shape)).copy()
        if self.kind is Kind.TORCH:
            return sys.modules["torch"].tensor(values)
        return float(values) if self.shape is None else values

    def sample(self, count: int = len(_PROBES)) -> Any:
        return self.argument(_PROBES[:count])

    def outputs(self, points: Sequence[float]) -> tuple[np.ndarray, float]:
        """A row of channels for each point, and the relative error that its precision explains."""
        torch = sys.modules.get("torch")
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            torch.no_grad() if torch else nullcontext(),
        ):
            if self.shape is None:
                output: Any = [self._at(point) for point in points]
            else:
                output = self.function(self.argument(points))
        epsilon = 0.0
        if torch and torch.is_tensor(output):
            epsilon = torch.finfo(output.dtype).eps if output.is_floating_point() else 0
            output = output.detach().cpu().double()
        values = np.asarray(output)
        shape = (len(points), *(self.shape or ()))
        has_rows = values.size == math.prod(shape) or (values.ndim == len(shape) and len(values) == len(points))
        if values.dtype.kind not in "biuf" or not has_rows:
            raise ValueError("it does not return one real number for each that it is given")
        epsilon = max(epsilon, np.finfo(values.dtype).eps if values.dtype.kind == "f" else 0)
        is_single = self.kind is Kind.TORCH or epsilon > np.finfo(float).eps  # A tensor's parameters are singles.
        tolerance = max(_AGREEMENT_IN_SINGLES, 16 * epsilon) if is_single else _AGREEMENT
        return values.astype(float).reshape(len(points), -1), tolerance

    def _at(self, point: float) -> float:
        try:
            value = self.function(self.argument([point]))
        except (ArithmeticError, ValueError):
            return math.nan
        return math.nan if isinstance(value, complex) else float(value)


def working_caller(callers: Iterator[Caller]) -> Caller | str:
    """The first caller that works, or else what the function raised."""
    failure = "it gives no finite number"
    for caller in callers:
        try:
            if np.isfinite(caller.outputs(_PROBES)[0]).any():
                return caller
        except Exception as error:  # The user's code may raise anything.
            failure = summary(error)
    return failure


def summary(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"


def function_callers(function: Callable[..., Any], widths: Sequence[int]) -> Iterator[Caller]:
    if not isinstance(function, np.vectorize):
        yield Caller(function, Kind.NUMPY, ())
    # `vectorize` takes its type from the first output, so it may round the others.
    yield Caller(getattr(function, "pyfunc", function), Kind.FLOAT, None)
    yield from (Caller(function, Kind.NUMPY, (width,)) for width in widths)
    if "torch" in sys.modules:
        yield from tensor_callers(function, widths, "float64")
        yield from tensor_callers(function, widths, "float32")


def tensor_callers(function: Callable[..., Any], widths: Sequence[int], precision: str) -> Iterator[Caller]:
    for width, rank in product(widths, range(4)):
        yield Caller(function, Kind.TORCH, (width, *[1] * rank), precision)
    yield Caller(function, Kind.TORCH, None, precision)


def require(expression: sympy.Expr, caller: Caller) -> None:
    """A trace can miss a side effect, a mixing of neurons, or what a library really does."""
    points = [float(np.float32(point)) for point in (*_PROBES, *_around_breakpoints(expression))]
    try:
        outputs, tolerance = caller.outputs(points)
    except Exception as error:
        raise InputError("not-traceable", f"It raises {type(error).__name__} on some inputs.") from error
    for point, row in zip(points, outputs, strict=True):
        value = within(_SECONDS, partial(_value, expression, point), None)  # exp(exp(exp(x))) has too many digits.
        if value is None or (not np.isfinite(row).all() and _overflows(expression, point, caller.precision)):
            continue
        if wrong := [output for output in row if not abs(value - output) <= tolerance * (1 + abs(value))]:
            raise InputError("mismatch", f"At x = {point:.7g} it gives {wrong[0]:.7g}, and its trace {value:.7g}.")


def _around_breakpoints(expression: sympy.Expr) -> list[float]:
    """A point just inside each end of each piece, and one in its middle."""
    try:
        pieces = analyse(expression).resolved
    except EftsymError:  # The command that needs the pieces will say why there are none.
        return []
    ends = sorted(((float(piece.low), float(piece.high)) for piece in pieces), key=lambda pair: min(map(abs, pair)))
    points = []
    for low, high in ends[:_MOST_PIECES]:
        for end, side in ((low, 1), (high, -1)):
            step = min(_BESIDE * max(1, abs(end)), (high - low) / 4)
            if abs(end) < np.finfo(np.float32).max / 2 and step > _NARROWEST * abs(end):
                points += [end + side * step, *([(low + high) / 2] if side > 0 and high - low < 1e6 else [])]
    return points


def _exact_value(expression: sympy.Expr, point: float) -> sympy.Expr | None:
    try:
        value = expression.xreplace({x: sympy.Float(point, 30)}).evalf(20)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return value if value.is_Number and value.is_finite else None


def _value(expression: sympy.Expr, point: float) -> float | None:
    """None where the formula is not a real number of modest size. Its analysis refuses the first."""
    value = _exact_value(expression, point)
    return float(value) if value is not None and math.isfinite(value) else None


def _overflows(expression: sympy.Expr, point: float, precision: str) -> bool:
    """Whether a part of the formula leaves the range of floats, as exp does inside many a bounded function."""
    limits = np.finfo(precision)
    parts = (part for part in sympy.postorder_traversal(expression) if isinstance(part, sympy.Expr) and part.args)
    sizes = (abs(value) for part in parts if (value := _exact_value(part, point)))
    return any(not float(limits.tiny) < size < float(limits.max) for size in sizes)
