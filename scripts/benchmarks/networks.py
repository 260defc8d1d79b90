"""Kernels of convolutional and residual networks, beside Neural Tangents."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import eftsym
from benchmarks.gram import Array, Peer, running_peer
from benchmarks.harness import Row, at_most, best_seconds, command_cost, first_cost, on_two_threads, speedup
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.theory.signal import whole_tensor

CW, CB = 2, 0.1
IMAGE, LARGE_IMAGE = (32, 32, 3), (100, 100, 3)
FORMULAS = ("gelu", "tanh", "x*tanh(x) + sin(x)/3")


class Work(NamedTuple):
    """Each side takes so many inputs that its cost for an entry has settled. The peer's memory limits its own."""

    name: str
    activation: str
    network: str
    shape: tuple[int, ...]
    ours: int
    theirs: int
    target: float


CONVOLUTIONS = "repeat(21, conv(3), act())"
PRE_NORM = "dense(), repeat(24, residual(layer_norm(), dense(), act(), dense()))"
MYRTLE = Work("Myrtle-5", "relu", "myrtle5", IMAGE, 56, 4, 50)
WORKS = (
    Work("21 ReLU convolutions, global pooling", "relu", f"{CONVOLUTIONS}, global_pool(), dense()", IMAGE, 24, 2, 80),
    MYRTLE,
    Work("21 ReLU convolutions, flattened", "relu", f"{CONVOLUTIONS}, flatten(), dense()", IMAGE, 1024, 48, 25),
    Work("24 pre-norm residual GELU blocks", "gelu", PRE_NORM, (64,), 4000, 1000, 20),
)


def two_sets(count: int, shape: tuple[int, ...]) -> list[Array]:
    return [np.random.default_rng(seed).standard_normal((count, *shape)) for seed in (0, 1)]


def ours(work: Work, count: int, threads: int | None = None) -> Any:
    x, y = two_sets(count, work.shape)
    return eftsym.gram(work.activation, x, y, network=work.network, cw=CW, cb=CB, ntk=True, threads=threads)


@cache
def microseconds(work: Work, repeats: int = 2) -> float:
    """The first run compiles."""
    return best_seconds(partial(ours, work, work.ours), repeats, warm=False) * 1e6 / work.ours**2


def beside_the_peer(peer: Peer, work: Work) -> Iterator[Row]:
    text = next((each.text for each in eftsym.networks().networks if each.name == work.network), work.network)
    x, y = two_sets(work.theirs, work.shape)
    seconds, expected = peer.ask(
        {"activation": work.activation, "network": text, "cw": CW, "cb": CB, "ntk": True}, x, y
    )
    yield speedup(
        work.name, microseconds(work), seconds * 1e6 / work.theirs**2, "Neural Tangents", work.target, "µs an entry"
    )
    found = ours(work, work.theirs)
    worst = max(np.abs(getattr(found, key) - matrix).max() / np.abs(matrix).max() for key, matrix in expected.items())
    yield at_most(f"{work.name}: error", worst, 1e-12, beside="Neural Tangents")


def with_other_formulas() -> Iterator[Row]:
    relu = microseconds(MYRTLE)
    for formula in FORMULAS:
        work = MYRTLE._replace(activation=formula)
        yield at_most(f"Myrtle-5, {formula}", microseconds(work) / relu, 4, "× ReLU", f"ReLU ({relu:.3g} µs an entry)")
        x = two_sets(2, (4, 4, 3))[0]
        found = eftsym.gram(formula, x, network="myrtle5", cw=CW, cb=CB, ntk=True).ntk
        plain = whole_tensor.output(read_model("myrtle5", read_activation(formula)[1], CW, CB), x).ntk[..., 0, 0]
        yield at_most(
            f"Myrtle-5, {formula}: error", np.abs(found / plain - 1).max(), 1e-11, beside="the whole tensor, 4 × 4"
        )


def as_pixels_grow(folder: Path) -> Iterator[Row]:
    small, large = microseconds(MYRTLE), microseconds(MYRTLE._replace(shape=LARGE_IMAGE, ours=8), 1)
    pairs = (LARGE_IMAGE[0] / IMAGE[0]) ** 4
    beside = f"32 × 32, times {pairs:.0f} for the pairs of pixels"
    yield at_most("Myrtle-5, 100 × 100 pixels: time", large / 1e3, 2 * pairs * small / 1e3, "ms an entry", beside)
    for count, shape in ((4, LARGE_IMAGE), (100, IMAGE)):
        np.save(source := folder / "images.npy", two_sets(count, shape)[0])
        command = ["gram", "relu", str(source), "--network", "myrtle5", "--ntk", "-o", str(folder / "k.npz")]
        yield at_most(
            f"Myrtle-5, {count} images of {shape[0]} × {shape[1]} to a file: memory", command_cost(command)[1], 1, "GB"
        )
    np.save(source, two_sets(4, IMAGE)[0])
    yield at_most("Myrtle-5, 4 images, with an empty cache", first_cost(command)[0], 8, "s")
    yield at_most("Myrtle-5, 4 images, the second time", command_cost(command)[0], 2, "s")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from as_pixels_grow(Path(name))
        with running_peer(Path(name)) as peer:
            for work in WORKS:
                yield from beside_the_peer(peer, work)
    yield from with_other_formulas()
    yield on_two_threads("Myrtle-5", lambda entries, threads: ours(MYRTLE, int(entries**0.5), threads).ntk, 1024)
