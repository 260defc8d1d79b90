"""A 32-layer Fourier neural operator that ignores its input until it is rescaled.

Run: python examples/deep_operator.py
"""

import torch
from neuralop.models import FNO

from eftsym.neuraloperator import measure, predict, rescale


def smooth_inputs(count: int, points: int) -> torch.Tensor:
    """Random functions on a square, of variance 1."""
    modes = torch.randn(count, 1, points, points // 2 + 1, dtype=torch.cfloat)
    squares = torch.fft.fftfreq(points, 1 / points)[:, None] ** 2 + torch.fft.rfftfreq(points, 1 / points) ** 2
    fields = torch.fft.irfft2(modes / (4 + squares))
    return fields / fields.std()


def describe(name: str, model: FNO, inputs: torch.Tensor) -> None:
    predicted, measured = predict(model, inputs[:1], seed=1), measure(model, inputs, seed=1)
    with torch.no_grad():
        response = float(model(inputs).std(dim=0).mean())
    print(
        f"{name:8}{predicted.deep_growth:11.3f} ± {predicted.deep_growth_error:.3f}{measured.deep_growth:18.3f}"
        f"{measured.gradient_growth.prod():25.1e}{response:19.1e}"
    )


def main(width: int = 64, modes: int = 8, points: int = 16) -> None:
    torch.manual_seed(0)
    model = FNO(n_modes=(modes, modes), in_channels=1, out_channels=1, hidden_channels=width, n_layers=32)
    sample, unseen = smooth_inputs(8, points), smooth_inputs(16, points)
    print(f"{'':8}{'predicted growth':>19}{'measured growth':>18}{'gradient power left':>25}{'spread of outputs':>19}")
    describe("before", model, unseen)
    rescale(model, sample, fields=width)
    describe("after", model, unseen)


if __name__ == "__main__":
    main()
