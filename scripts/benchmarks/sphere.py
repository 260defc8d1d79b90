"""The spectral law: the supports of Table 4 of *Spectral Complexity of Deep Neural Networks*, and how cost grows."""

import math
from collections.abc import Iterator

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, command_cost, first_cost
from eftsym.theory.sphere import projection

TABLE_4 = (
    ("relu", "1,20,40,60,80", "0.01,0.005,0.001,0.0005,0.0001"),
    ("tanh", "1,20,40,60,80,100,120", "0.5,0.4,0.3,0.2,0.1,0.01"),
)


def _support_cost(depth: int) -> tuple[int, float]:
    def search() -> int:
        projection.far_tail.cache_clear()
        projection.projected_law.cache_clear()
        return eftsym.spectrum("tanh", depth=depth, lmax=0, alpha="1e-4").support[0]

    return search(), best_seconds(search, repeats=3, warm=False)


def rows() -> Iterator[Row]:
    costs = [first_cost(["spectrum", name, "--depth", depths, "--alpha", alphas]) for name, depths, alphas in TABLE_4]
    work = "Every support of Table 4, and tanh at depths 100 and 120"
    yield at_most(work, sum(seconds for seconds, _ in costs), 30, "s")
    yield at_most("The same, peak memory", max(gigabytes for _, gigabytes in costs), 2, "GB")

    (small, quick), (large, slow) = _support_cost(112), _support_cost(140)
    allowed = round(large * math.log(large) / (small * math.log(small)), 1)
    beside = f"support {small:,} ({quick:.2g} s), times the growth of ℓ log ℓ"
    yield at_most(f"Time for support {large:,} on S² ({slow:.2g} s)", slow / quick, allowed, "×", beside)

    for arguments in (
        "spectrum relu --depth 50 --dim 783 --alpha 0.001,0.0001",
        "moments tanh --depth 1000 --dim 10 --order 3",
    ):
        yield at_most(f"`{arguments}`", command_cost(arguments.split())[0], 10, "s")
