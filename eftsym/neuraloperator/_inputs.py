"""A user's batch as an array, and a random perturbation of it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from eftsym.core.errors import InputError
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.grid import Grid


def read_inputs(model: nn.Module, inputs: Any) -> NDArray[Any]:
    """In double precision, and complex if the model's data are."""
    is_complex = any(getattr(part, "complex_data", False) for part in model.modules())
    if isinstance(inputs, torch.Tensor):
        inputs = inputs.detach().cpu()
        inputs = inputs.to(torch.complex128 if inputs.is_complex() else torch.float64).numpy(force=True)
    # A forward pass that is not the library's may lay its inputs out in any way.
    is_known = type(model).forward.__module__.startswith("neuralop.")
    channels, dimensions = (getattr(model, name, None) if is_known else None for name in ("in_channels", "n_dim"))
    wanted = f"(batch, {channels or 'channels'}, {', '.join(['points'] * dimensions) if dimensions else 'grid…'})"
    if not isinstance(inputs, np.ndarray) or inputs.dtype.kind not in ("biufc" if is_complex else "biuf"):
        kind = "tensor" if is_complex else "real tensor"
        raise InputError("bad-input", f"the inputs must be a {kind} or array of the shape {wanted}")
    fits = not (channels and dimensions) or (inputs.ndim == dimensions + 2 and inputs.shape[1] == channels)
    if not (fits and inputs.size and inputs.ndim):
        raise InputError("bad-input", f"the inputs must have the shape {wanted}; got {inputs.shape}")
    if not np.isfinite(inputs).all():
        raise InputError("not-finite", "the inputs hold NaN or infinity")
    return inputs.astype(complex if is_complex else float)


def perturbation(model: nn.Module, values: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """White noise in the modes that the model's first block keeps, or in all if it does not say."""
    n_modes = next((part.n_modes for part in model.modules() if hasattr(part, "n_modes")), None)

    def draw() -> Array:
        noise = rng.standard_normal(values.shape)
        if np.shape(n_modes or 0) != (values.ndim - 2,):
            return noise
        grid = Grid(values.shape[2:])
        limits = zip(grid.wavenumbers, n_modes or (), strict=True)
        kept = np.all(np.broadcast_arrays(*(2 * abs(component) <= modes for component, modes in limits)), axis=0)
        return grid.fields(grid.modes(noise) * kept)

    return draw() + 1j * draw() if np.iscomplexobj(values) else draw()


def check_lifted(is_finite: bool, has_signal: bool) -> None:
    """What the first block receives."""
    if not is_finite:
        raise InputError("not-finite", "the lifting turns these inputs into NaN or infinity")
    if not has_signal:
        raise InputError("no-signal", "the lifting passes no perturbation of these inputs on")
