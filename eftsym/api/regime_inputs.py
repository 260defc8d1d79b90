"""What `classify` and `phases` share: the names of gated units, and which scales go with a network."""

import sympy

from eftsym.activation.catalogue import GATED, key
from eftsym.api.inputs import Constant, Source
from eftsym.api.network_inputs import NetworkSource
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named


def gated(source: Source, network: NetworkSource | None) -> tuple[Source, NetworkSource | None, str | None]:
    """The activation, the network, and the name of the gated unit that stood for both, if one did."""
    if network is None and isinstance(source, str):
        name = key(source.strip().removesuffix("()").replace("-", ""))
        if name in GATED:
            return GATED[name], "glu", name
    return source, network, None


def check_scales(
    network: NetworkSource | None, bias: sympy.Expr | int, cw: Constant | None, cb: Constant | None
) -> None:
    if network is None and (cw is not None or cb is not None):
        cure = f"add {named('--network', 'mlp')} for a plain stack with those"
        raise InputError("usage", f"{arg.cw} and {arg.cb} need a network, since unit variance fixes them; {cure}")
    if network is not None and bias != 0:
        raise InputError("usage", f"a network's weights are as written, so it has no {arg.bias}; use {arg.cb}")
