"""`eftsym.torch.diagnose` on six models of transformers with random weights: its time, and how right it is."""

import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers as library

from benchmarks.harness import Row, at_most
from eftsym.torch import diagnose

DRAWS = 8
_WIDE = {"hidden_size": 512, "num_hidden_layers": 12, "num_attention_heads": 8}
_RESNET = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
_LLAMA = {"intermediate_size": 1408, "num_key_value_heads": 2}
MODELS = {
    "GPT-2": (library.GPT2Config(**_WIDE), "Block"),
    "Llama": (library.LlamaConfig(**_WIDE, **_LLAMA), "DecoderLayer"),
    "BERT": (library.BertConfig(**_WIDE, intermediate_size=2048), "BertLayer"),
    "ViT": (library.ViTConfig(**_WIDE, intermediate_size=2048, image_size=128), "ViTLayer"),
    "ResNet-18": (library.ResNetConfig(**_RESNET), "BasicLayer"),
    "ConvNeXt": (library.ConvNextConfig(), "ConvNextLayer"),
}
"""Each with the end of its blocks' class names."""


def example(name: str, seed: int) -> tuple[torch.nn.Module, torch.Tensor]:
    """Four sequences of 64 tokens, or four images of noise."""
    config = MODELS[name][0]
    torch.manual_seed(0)
    side = 128 if name == "ViT" else 64
    inputs = (
        torch.randint(config.vocab_size, (4, 64)) if hasattr(config, "vocab_size") else torch.randn(4, 3, side, side)
    )
    torch.manual_seed(seed + 1)
    return library.AutoModel.from_config(config), inputs


def _worst_errors(name: str) -> Any:
    """Of the first draw's prediction against the mean measurement, over the blocks: variance, gradient, correlation."""
    draws = []
    for seed in range(DRAWS):
        blocks = [
            each for each in diagnose(*example(name, seed), seed=seed).layers if each.type.endswith(MODELS[name][1])
        ]
        sides = [[each.predicted, each.measured] for each in blocks]
        draws.append([[(each.variance, each.gradient, each.correlation) for each in side] for side in sides])
    predicted, measured = np.array(draws)[0, :, 0], np.mean(draws, axis=0)[:, 1]
    return np.column_stack([abs(predicted / measured - 1)[:, :2], abs(predicted - measured)[:, 2]]).max(axis=0)


def _first_call(name: str) -> float:
    """From a new process, with its imports and an empty cache."""
    code = "import os, tempfile; os.environ['EFTSYM_CACHE'] = tempfile.mkdtemp(); import benchmarks.models as m"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"{code}; m.diagnose(*m.example({name!r}, 0))"], check=True)
    return time.perf_counter() - start


def rows() -> Iterator[Row]:
    for name in MODELS:
        is_transformer = hasattr(MODELS[name][0], "num_attention_heads")
        if is_transformer:
            yield at_most(f"`diagnose`, {name}, from a new process", _first_call(name), 30, "s")
        variance, gradient, correlation = _worst_errors(name)
        measured = f"variance {variance:.1%}, gradient {gradient:.1%}, correlation {correlation:.3f}"
        is_met = not is_transformer or (variance <= 0.05 and gradient <= 0.1)
        yield Row(
            f"{name}, the worst block", measured, f"the mean of {DRAWS} draws", "5%, 10%" * is_transformer, is_met
        )
