"""What the results of `kernel`, `spectrum`, `moments` and `field` say of their network."""

from dataclasses import dataclass, field

from eftsym.network.names import NAMES
from eftsym.render.phrases import network_title
from eftsym.render.results.result import OPTIONAL, Computed


@dataclass(frozen=True, eq=False)
class OfNetwork(Computed):
    """The calibrated stack has a `bias`. Any other `network` has `cw` and `cb`, for the layers that have none."""

    activation: str
    bias: str | None = field(metadata=OPTIONAL)
    network: str | None = field(default=None, metadata=OPTIONAL, kw_only=True)
    cw: str | None = field(default=None, metadata=OPTIONAL, kw_only=True)
    cb: str | None = field(default=None, metadata=OPTIONAL, kw_only=True)


def title_of(result: OfNetwork) -> str:
    title = network_title(result.activation, result.bias or "0")
    if result.network is None:
        return title
    name = next((name for name, each in NAMES.items() if each.text == result.network), f"[{result.network}]")
    return f"{title}, C_W = {result.cw}, C_b = {result.cb}, in {name}"
