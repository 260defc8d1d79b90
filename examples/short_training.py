"""Five models trained briefly from their own initialization, and from eftsym's. It needs scikit-learn for its data.

Run: python examples/short_training.py [picture.png]
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, load_sample_image
from torch import Tensor, nn
from torch.nn import functional

import eftsym.torch

SEEDS, STEPS, LAST = 3, 150, 30
CONTEXT, LETTERS = 32, 128

PIXELS, LABELS = map(torch.tensor, load_digits(return_X_y=True))
DIGITS = ((PIXELS - PIXELS.mean()) / PIXELS.std()).float().view(-1, 1, 8, 8)
TEXT = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")))
PLACES = torch.cartesian_prod(*[torch.linspace(-1, 1, 32)] * 2)
PHOTO = torch.tensor(load_sample_image("china.jpg")[:416:13, :416:13].mean(axis=-1) / 128 - 1).float().view(-1, 1)


class Residual(nn.Module):
    def __init__(self, *branch: nn.Module, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.skip = nn.Sequential(*branch), skip or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x) + self.branch(x)


def resnet(has_norms: bool) -> nn.Module:
    """Three stages of two blocks."""

    def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        weights = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=not has_norms)
        return nn.Sequential(weights, nn.BatchNorm2d(outputs)) if has_norms else weights

    parts, width = [conv(1, 8), nn.ReLU()], 8
    for stride in (1, 1, 2, 1, 2, 1):
        before, width = width, width * stride
        skip = conv(before, width, 1, stride) if stride > 1 else None
        parts += [Residual(conv(before, width, 3, stride), nn.ReLU(), conv(width, width), skip=skip), nn.ReLU()]
    return nn.Sequential(*parts, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


def hundred_blocks(width: int = 32) -> nn.Module:
    blocks = (Residual(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)) for _ in range(100))
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), *blocks, nn.Linear(width, 10))


class Attention(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        heads = (each.unflatten(-1, (4, -1)).transpose(1, 2) for each in super().forward(x).chunk(3, dim=-1))
        return functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)


class GPT(nn.Module):
    """With GPT-2's initialization, and its output tied to the embeddings."""

    def __init__(self, width: int = 64, depth: int = 3) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(LETTERS, width), nn.Embedding(CONTEXT, width)
        self.blocks, self.norm = nn.Sequential(), nn.LayerNorm(width)
        for _ in range(depth):
            mlp = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            self.blocks.append(Residual(nn.LayerNorm(width), Attention(width, 3 * width), nn.Linear(width, width)))
            self.blocks.append(Residual(nn.LayerNorm(width), *mlp))
        projections = [block.branch[-1] for block in self.blocks]
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02 / math.sqrt(2 * depth if module in projections else 1))
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, ids: Tensor) -> Tensor:
        stream = self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))
        return self.norm(self.blocks(stream)) @ self.tokens.weight.T


class Sine(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(30 * x)


def siren(width: int = 64) -> nn.Module:
    """With its own customary initialization."""
    first, *others = nn.Linear(2, width), *(nn.Linear(width, width) for _ in range(3)), nn.Linear(width, 1)
    nn.init.uniform_(first.weight, -1 / 2, 1 / 2)
    for layer in others:
        nn.init.uniform_(layer.weight, -math.sqrt(6 / width) / 30, math.sqrt(6 / width) / 30)
    return nn.Sequential(first, *(part for layer in others for part in (Sine(), layer)))


def digits(generator: torch.Generator) -> tuple[Tensor, Tensor]:
    chosen = torch.randint(len(DIGITS), (32,), generator=generator)
    return DIGITS[chosen], LABELS[chosen]


def letters(generator: torch.Generator) -> tuple[Tensor, Tensor]:
    lines = TEXT[torch.randint(len(TEXT) - CONTEXT, (8, 1), generator=generator) + torch.arange(CONTEXT + 1)]
    return lines[:, :-1], lines[:, 1:]


def loss_of(outputs: Tensor, targets: Tensor) -> Tensor:
    if targets.is_floating_point():
        return functional.mse_loss(outputs, targets)
    return functional.cross_entropy(outputs.flatten(0, -2), targets.flatten())


class Task(NamedTuple):
    model: Callable[[], nn.Module]
    batch: Callable[[torch.Generator], tuple[Tensor, Tensor]]
    optimizer: Callable[..., torch.optim.Optimizer] = partial(torch.optim.Adam, lr=1e-3)


TASKS = {
    "ResNet with BatchNorm": Task(partial(resnet, True), digits),
    "ResNet without norms": Task(partial(resnet, False), digits),
    "100 blocks without norms": Task(hundred_blocks, digits, partial(torch.optim.SGD, lr=0.005, momentum=0.9)),
    "GPT": Task(GPT, letters),
    "SIREN": Task(siren, lambda _: (PLACES, PHOTO), partial(torch.optim.Adam, lr=1e-4)),
}


def losses(task: Task, seed: int, uses_eftsym: bool) -> np.ndarray:
    """Both initializations see the same batches. After a divergence the loss is infinite."""
    torch.manual_seed(seed)
    model, generator = task.model(), torch.Generator().manual_seed(seed)
    example = task.batch(generator)[0]
    if uses_eftsym:
        eftsym.torch.initialize(model, inputs=example)
    optimizer, found = task.optimizer(model.parameters(), foreach=True), np.full(STEPS, np.inf)
    for step in range(STEPS):
        inputs, targets = task.batch(generator)
        if not (loss := loss_of(model(inputs), targets)).isfinite():
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        found[step] = loss.item()
    return found


def compared(name: str) -> np.ndarray:
    """In the shape (own and eftsym's, seeds, steps)."""
    return np.array([[losses(TASKS[name], seed, uses) for seed in range(SEEDS)] for uses in (False, True)])


def draw(runs: dict[str, np.ndarray], path: str, window: int = 5) -> None:
    figure = Figure(figsize=(11, 6), layout="constrained")
    *panels, key = figure.subplots(2, 3).flat
    for panel, (name, both) in zip(panels, runs.items(), strict=True):
        smoothed = both.reshape(2, SEEDS, -1, window).mean(axis=-1)
        lines = [panel.plot(np.arange(0, STEPS, window), smoothed[at].T, f"C{at}", lw=1)[0] for at in (0, 1)]
        panel.set(title=name, xlabel="step", ylabel="training loss", yscale="linear" if name == "GPT" else "log")
        if lost := np.isinf(both[0, :, -1]).sum():
            panel.set_ylim(smoothed[1].min() / 2, 10)
            panel.text(
                0.95, 0.9, f"its own diverges in {lost} of {SEEDS}", c="C0", ha="right", transform=panel.transAxes
            )
    key.legend(
        lines, ["the model's own initialization", "eftsym.torch.initialize"], loc="center", title="A line for each seed"
    )
    key.set_axis_off()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    print(f"The mean loss in the last {LAST} of {STEPS} steps, of {SEEDS} seeds:\n{'its own':>35}{'eftsym':>9}")
    runs = {}
    for name in TASKS:
        runs[name] = compared(name)
        print(f"{name:26}" + "".join(f"{each:9.3g}" for each in runs[name][..., -LAST:].mean(axis=(1, 2))))
    if sys.argv[1:]:
        draw(runs, sys.argv[1])
