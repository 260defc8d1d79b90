"""The arguments that the commands on the sphere share, read and checked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_depth
from eftsym.api.network_inputs import NetworkSource, model_at_depth, read_model, required_depth
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.network.arguments import number, text_of
from eftsym.network.model import Model
from eftsym.theory.sphere.graph_network import GraphNetwork
from eftsym.theory.sphere.network import CalibratedStack

Depths = int | str | Iterable[int]
"""One depth, or several: a sequence, or text such as "1,20,40"."""

_INTEGER = r"[-+]?[0-9]{1,30}"


@dataclass(frozen=True)
class Subject:
    """The calibrated stack, or else a `model`, with the depth still open. `echo` is what a result says of it."""

    activation: Activation
    bias: sympy.Expr
    model: Model | None
    echo: dict[str, Any]

    def at_depth(self, depth: int | None) -> CalibratedStack | GraphNetwork:
        if self.model is None:
            return CalibratedStack(self.activation, self.bias, required_depth(depth))
        found = model_at_depth(self.model, depth).network
        return GraphNetwork(self.model, found.depth if depth is None or not self.model.network.needs_depth else depth)


def read_subject(
    source: Source,
    settings: Settings,
    bias: sympy.Expr,
    network: NetworkSource | None,
    cw: Constant | None,
    cb: Constant | None,
    width: int | None = None,
) -> Subject:
    if network is None:
        for flag in (flag for flag, given in (("--cw", cw), ("--cb", cb)) if given is not None):
            cure = f"add {named('--network', 'mlp')} for the plain stack with these weights"
            raise InputError(
                "usage", f"without {arg.network} the variance is set to 1, so {named(flag)} has no use; {cure}"
            )
        text, activation = read_activation(source, settings)
        return Subject(activation, bias, None, {"activation": text, "bias": str(bias)})
    if bias != 0:
        raise InputError(
            "usage", f"with {arg.network} the weights are as written, so give {arg.cb} in place of {arg.bias}"
        )
    if width is not None:
        raise InputError(
            "usage", f"{arg.width} is for the plain stack at unit variance; leave it out with {arg.network}"
        )
    text, activation = read_activation(source, settings)
    model = read_model(network, activation, cw, cb)
    cw, cb = (
        text_of(number("", *read_numbers(each, ""))) for each in (1 if cw is None else cw, 0 if cb is None else cb)
    )
    echo = {"activation": text, "bias": None, "network": str(model.written), "cw": cw, "cb": cb}
    return Subject(activation, bias, model, echo)


def read_depths(depth: Depths | None) -> int | list[int] | None:
    """A sequence stays a list even if it holds one depth."""
    if depth is None:
        return None
    if isinstance(depth, str):
        items = [item.strip() for item in depth.strip().removesuffix(",").split(",")]
        depths = [int(item) if re.fullmatch(_INTEGER, item) else item for item in items]
        return read_depths(depths) if len(depths) > 1 else read_depth(depths[0])  # type: ignore[arg-type]
    if isinstance(depth, Integral) or not isinstance(depth, Iterable) or getattr(depth, "shape", None) == ():
        return read_depth(depth)  # type: ignore[arg-type]
    listed = [read_depth(each) for each in depth]
    if not 0 < len(listed) <= limits.DEPTH_LIST:
        raise InputError(
            "out-of-range", f"{arg.depth} takes from 1 to {limits.DEPTH_LIST:,} depths; got {len(listed):,}"
        )
    return listed


def read_dim(dim: int) -> int:
    return limits.whole_number(f"{arg.dim}, the dimension of the sphere,", dim, 1, limits.SPHERE_DIM)


def is_infinite(value: object) -> bool:
    return str(value).strip().lower() in ("inf", "+inf", "infinity", "oo", "∞")


def read_dim_or_limit(dim: float | str) -> int | None:
    """None stands for the limit of high dimension."""
    if is_infinite(dim):
        return None
    text = str(dim).strip()
    return read_dim(int(text) if isinstance(dim, str) and re.fullmatch(_INTEGER, text) else dim)  # type: ignore[arg-type]


def alpha_text(alpha: sympy.Expr) -> str:
    short = f"{float(alpha):.15g}"
    return short if sympy.Rational(short) == alpha else str(alpha)
