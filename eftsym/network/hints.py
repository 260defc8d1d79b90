"""What to say to those who write layers as Neural Tangents, PyTorch or Keras do."""

import difflib
from collections.abc import Collection

from eftsym.activation import catalogue
from eftsym.network.kinds import KINDS
from eftsym.network.layers import Layer, conv, dense
from eftsym.network.names import NAMES, known_by_name

_NO_WIDTH = "layers are infinitely wide, so they take no width and no number of channels"
_SMALLEST_WIDTH = 10
_LARGEST_WINDOW = 7

# By names in lower case, without underscores, and without the 2d of Conv2d.
_LAYERS = {
    "dense linear": f"dense(), or dense(cw=2, cb=0.1) with the variances; {_NO_WIDTH}",
    "conv convolution": f"conv(3), or conv(3, stride=2), with the window's size; {_NO_WIDTH}",
    "sequential chain": "serial(…), or just the steps with commas between them",
    "fanout parallel faninsum": "residual(…) for a skip, or add(a, b) with a branch in each argument",
    "faninconcat concatenate cat": "concat(a, b), with a branch in each argument",
    "faninprod mul": "multiply(a, b), with a branch in each argument",
    "globalavgpool globalaveragepooling adaptiveavgpool": "global_pool()",
    "averagepooling pool": "avg_pool(2)",
    "maxpooling": "max_pool(2)",
    "batchnormalization": "batch_norm()",
    "globalselfattention multiheadattention": "attention(), or attention(scaling='tied') for a kernel",
    "dropout": "dropout(p), where p is the share that is dropped",
    "elementwise elementwisenumerical activation": "act(), or act('tanh') with a formula",
    "abrelu": "act('leaky_relu(x, 0.1)'), or another formula",
}
_ARGUMENTS = {
    "W_std": "cw is the square of W_std",
    "b_std": "cb is the square of b_std",
    "width units features out_dim out_chan filters channels in_features out_features out_channels": _NO_WIDTH,
    "kernel_size filter_shape window_shape pool_size": "the window's is called size",
    "groups": "group_size is the number of channels in a group, and 1 is depthwise",
    "heads num_heads": "there are many heads, and head_size is the width of one",
    "bias use_bias": "cb=0 is a layer without biases",
    "parameterization": "the standard one has the fan-in as weight_rate, and bias_rate=1",
}


def _key(name: str) -> str:
    key = name.rpartition(".")[2].lower().replace("_", "")
    return key[:-2] if key.endswith(("1d", "2d", "3d")) else key


def _looked_up(word: str, table: dict[str, str]) -> str | None:
    return next((cure for words, cure in table.items() if word in words.split()), None)


def for_unknown_layer(name: str) -> str:
    """
    >>> for_unknown_layer("stax.Relu")
    "write act('relu'), or act() for the command's activation"
    """
    last, kinds = name.rpartition(".")[2], {_key(kind): kind for kind in KINDS}
    if cure := _looked_up(_key(name), _LAYERS):
        return f"write {cure}"
    if named := known_by_name(name):
        return f"the name of a network stands alone, and this one is {named.text}"
    if _key(name) not in kinds and (catalogue.find(last) or _key(name) in ("erf", "sin", "cos", "abs", "exp", "sign")):
        return f"write act({last.lower()!r}), or act() for the command's activation"
    if close := difflib.get_close_matches(_key(name), [*kinds, *NAMES], 1):
        return f"did you mean {kinds.get(close[0], close[0])}?"
    return f"an activation is act() or act('tanh'), and the layers are {', '.join(KINDS)}"


def for_unknown_argument(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    cure = _looked_up(name, _ARGUMENTS) or (close and f"did you mean {close[0]}?")
    return f"{name[:40]} is none of these" + (f"; {cure}" if cure else "")


def doubt(layer: Layer, unnamed: int | None = None) -> str | None:
    """Whether a width seems to stand among the layer's first `unnamed` arguments. From Python, that is not known."""
    if isinstance(layer, dense) and unnamed != 0 and isinstance(layer.cw, int) and layer.cw >= _SMALLEST_WIDTH:
        return f"{layer} has weights of variance {layer.cw}/fan-in; {_NO_WIDTH}. If that was a width, write dense()"
    if isinstance(layer, conv) and isinstance(layer.size, int) and (unnamed is None or unnamed > 1):
        stride = max(layer.stride) if isinstance(layer.stride, tuple) else layer.stride
        has_channels = layer.size >= _SMALLEST_WIDTH and (1 if unnamed else 2) <= stride <= _LARGEST_WINDOW
        if has_channels or (unnamed and stride >= max(layer.size, 3)):
            fault = f"has a window of {layer.size} and a stride of {layer.stride}; {_NO_WIDTH}"
            return f"{layer} {fault}. A window of 3 on every axis is conv(3)"
    return None
