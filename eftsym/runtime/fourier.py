"""Real Fourier transforms, by SciPy or by cuFFT."""

from typing import Any, Literal

from scipy import fft

from eftsym.runtime import backends, gpu


def transform(name: Literal["rfftn", "irfftn"], values: Any, shape: tuple[int, ...]) -> Any:
    """Over the last axes, for a grid of this shape, with 1/N on the way to the modes. It stays where `values` are."""
    options = {"s": shape, "axes": tuple(range(-len(shape), 0)), "norm": "forward"}
    stays = backends.is_on_card(values)
    if not stays and backends.target() == "numba":
        return getattr(fft, name)(values, **options)
    cupy = backends.arrays("cupy")
    with gpu.enough_memory():
        result = cupy.ascontiguousarray(getattr(cupy.fft, name)(cupy.asarray(values), **options))
    # Before CuPy 14.3, all streams share a cached plan and its work area, so the next transform must wait for this one.
    cupy.cuda.get_current_stream().synchronize()
    return result if stays else result.get()
