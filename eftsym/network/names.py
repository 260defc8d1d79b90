"""The networks that are known by name. A name only stands for its text."""

from typing import NamedTuple


class Named(NamedTuple):
    text: str
    summary: str


def _myrtle(*convolutions: int) -> str:
    stages = (f"repeat({count}, conv(3), act())" if count > 1 else "conv(3), act()" for count in convolutions)
    return ", avg_pool(2), ".join(stages) + ", global_pool(), dense()"


NAMES = {
    "mlp": Named("dense(), repeat(depth, act(), dense())", "The plain stack"),
    "glu": Named(
        "dense(), repeat(depth, rms_norm(), multiply(serial(dense(), act()), dense()), dense())",
        "Gated blocks: SwiGLU with silu, GEGLU with gelu",
    ),
    "resnet": Named("dense(), repeat(depth, residual(act(), dense()))", "Residual blocks with no norm"),
    "pre_norm": Named(
        "dense(), repeat(depth, residual(layer_norm(), dense(), act(), dense()))",
        "Residual blocks with a norm inside the branch",
    ),
    "post_norm": Named(
        "dense(), repeat(depth, residual(dense(), act(), dense()), layer_norm())",
        "Residual blocks with a norm after the sum",
    ),
    "transformer": Named(
        "dense(), repeat(depth, residual(layer_norm(), attention()), residual(layer_norm(), dense(), act(), dense()))",
        "Pre-norm blocks of softmax attention and an MLP. It is sampled, by propagate and verify",
    ),
    "cnn": Named("repeat(depth, conv(3), act()), global_pool(), dense()", "Convolutions, and one pool at the end"),
    "myrtle5": Named(_myrtle(2, 1, 1), "Four convolutions at three resolutions"),
    "myrtle10": Named(_myrtle(3, 3, 3), "Nine convolutions at three resolutions"),
}


def known_by_name(text: str) -> Named | None:
    """Capitals, hyphens and underscores do not count: Myrtle-5 is myrtle5."""
    key = text.strip().lower().replace("-", "").replace("_", "")
    return next((named for name, named in NAMES.items() if name.replace("_", "") == key), None)
