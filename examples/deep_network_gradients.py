"""A 50-layer SiLU network whose gradients survive only with the computed initialization.

PyTorch has no gain for SiLU, so people use its default, or ReLU's. Run: python examples/deep_network_gradients.py
"""

import torch
from torch import nn

import eftsym.torch

DEPTH, WIDTH, BATCH = 50, 512, 64


def network() -> nn.Sequential:
    return nn.Sequential(*(part for _ in range(DEPTH) for part in (nn.Linear(WIDTH, WIDTH), nn.SiLU())))


def surviving_gradient(model: nn.Module) -> float:
    """The size of the gradient at the input, over its size at the output."""
    inputs, upstream = torch.randn(BATCH, WIDTH, requires_grad=True), torch.randn(BATCH, WIDTH)
    (gradient,) = torch.autograd.grad(model(inputs), inputs, upstream)
    return float(gradient.double().norm() / upstream.norm())


def with_gain(gain: float) -> nn.Sequential:
    model = network()
    for layer in model[::2]:
        nn.init.normal_(layer.weight, std=gain / WIDTH**0.5)
        nn.init.zeros_(layer.bias)
    return model


def main() -> None:
    torch.manual_seed(0)
    critical, shaped = network(), network()
    point = eftsym.torch.initialize(critical)
    eftsym.torch.initialize(shaped, method="shape")
    models = {
        "PyTorch's default": network(),
        "ReLU's gain, √2": with_gain(2**0.5),
        "a gain of 2, from SiLU's slope at 0": with_gain(2),
        f"eftsym, critical: C_W = {point.cw:.4f}, C_b = {point.cb:.4f}": critical,
        "eftsym, shaped": shaped,
    }
    print(f"The share of the gradient that crosses {DEPTH} layers:")
    for name, model in models.items():
        print(f"  {name:48}{surviving_gradient(model):.1e}")


if __name__ == "__main__":
    main()
