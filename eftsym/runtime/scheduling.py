"""One job in parts, on the processor's threads or on the card's streams."""

from collections.abc import Callable, Iterable

from eftsym.core.targets import Target
from eftsym.runtime import gpu
from eftsym.runtime.threads import run_chunks


def run_on(
    target: Target,
    task: str,
    total: int,
    work: Callable[..., Iterable[None] | None],
    threads: int | None,
    *,
    chunk: int = 1,
    bytes_per_item: float | None = None,
) -> None:
    """Calls `work` on slices of `total` items, and on the card with each tile's `Transfers` too.

    A thread takes `chunk` items at a time. So does the card, or as many as fit if `bytes_per_item` is given.
    """
    if target == "cupy":
        gpu.run_tiles(task, total, gpu.tile_size(bytes_per_item) if bytes_per_item else chunk, work)
    else:
        run_chunks(task, total, chunk, work, threads)
