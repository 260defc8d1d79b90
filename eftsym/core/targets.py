"""What can compile and run a kernel."""

from typing import Literal, get_args

Target = Literal["numba", "cupy"]
TARGETS: tuple[Target, ...] = get_args(Target)
