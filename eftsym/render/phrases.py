"""What many reports share: the title of a network, a list, an entry of an array, and an initialization in PyTorch."""

import math
from collections.abc import Sequence
from decimal import Decimal


def network_title(activation: str, bias: str) -> str:
    return f"σ(x) = {activation}" + ("" if bias == "0" else f", bias Γb = {bias}")


def sphere_title(title: str, dim: float) -> str:
    return f"{title}, on S^{'∞' if dim == math.inf else dim}"


def layers_title(activation: str, cw: float | Sequence[float], cb: float | Sequence[float]) -> str:
    return f"σ(x) = {activation}, {layer_variances(cw, cb, 8)}"


def layer_variances(cw: float | Sequence[float], cb: float | Sequence[float], digits: int) -> str:
    """A sequence is for values that differ by layer."""
    return ", ".join(
        f"{name} by layer"
        if isinstance(value, Sequence)
        else f"{name} = {value:.{digits}g} (√{name} = {math.sqrt(value):.{digits}g})"
        for name, value in (("C_W", cw), ("C_b", cb))
    )


def listed(names: Sequence[str], most: int = 4) -> str:
    return (", ".join(names[:most]) or "nothing") + f" and {len(names) - most} more" * (len(names) > most)


def brief(entry: object) -> str:
    """Six digits of an entry, even of one past the range of a double."""
    return f"{Decimal(entry):.6g}" if isinstance(entry, str) else shown(entry, 6)


def shown(entry: object, digits: int = 15) -> str:
    """An entry of a result's array."""
    return "undefined" if entry is None else f"{entry:.{max(digits, 1)}g}" if isinstance(entry, float) else str(entry)


def initialization_calls(gain: float, bias_deviation: float, module: str, digits: int) -> list[str]:
    """For `layer`, from √C_W and √C_b. `module` is how the code names `torch.nn`."""
    weight = f"normal_(layer.weight, std={gain:.{digits}g} / layer.in_features**0.5)"
    bias = f"normal_(layer.bias, std={bias_deviation:.{digits}g})" if bias_deviation else "zeros_(layer.bias)"
    return [f"{module}.init.{call}" for call in (weight, bias)]


def with_error(value: float | str | None, error: float | None) -> str:
    """A sampled number, down to the first digit of its standard error, and at most to its own fourth.

    >>> with_error(1.23456, 0.02), with_error(2.5e-7, 3e-9), with_error(0.0004, 0.003), with_error(1.0, 1e-15)
    ('1.23 ± 0.02', '2.50e-07 ± 3e-09', '0.000 ± 0.003', '1')
    """
    if value is None:
        return "undefined"
    number = float(value)
    if not error or not math.isfinite(number + error) or error < max(1e-5 * abs(number), 1e-14 * (abs(number) < 1e-14)):
        return f"{number * (abs(number) > (error or 0)):z.4g}"
    last = math.floor(math.log10(float(f"{error:.0e}")))
    if -6 <= last <= 0:
        return f"{number:z.{-last}f} ± {error:.{-last}f}"
    digits = max(math.floor(math.log10(abs(number) or error)) - last, 0)
    return f"{number:.{digits}e} ± {error:.0e}"
