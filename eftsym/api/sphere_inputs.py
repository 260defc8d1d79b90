"""The arguments that the commands on the sphere share, read and checked."""

import re
from collections.abc import Iterable
from numbers import Integral

from eftsym.api.inputs import read_depth
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg

Depths = int | str | Iterable[int]
"""One depth, or several: a sequence, or text such as "1,20,40"."""

_INTEGER = r"[-+]?[0-9]{1,30}"


def read_depths(depth: Depths) -> int | list[int]:
    """A sequence stays a list even if it holds one depth."""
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


def read_dim_or_limit(dim: float | str) -> int | None:
    """None stands for the limit of high dimension."""
    text = str(dim).strip().lower()
    if text in ("inf", "+inf", "infinity", "oo", "∞"):
        return None
    return read_dim(int(text) if isinstance(dim, str) and re.fullmatch(_INTEGER, text) else dim)  # type: ignore[arg-type]
