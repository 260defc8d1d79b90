"""PyTorch models: read, diagnosed and initialized. It needs the extra: pip install "eftsym[torch]"."""

from collections.abc import Mapping
from typing import Any

import numpy as np

try:
    import torch
    from torch import nn
except ImportError as error:
    raise ImportError('eftsym.torch needs PyTorch: pip install "eftsym[torch]"') from error

from eftsym.activation.reading import read_formula
from eftsym.api.init import check_flags
from eftsym.api.inputs import Constant, Source, read_choice
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.limits import checked_seed
from eftsym.network.description import Network
from eftsym.torch._critical import plan_critical
from eftsym.torch._diagnosing import diagnosis_of
from eftsym.torch._diagnosis import Diagnosis
from eftsym.torch._initialized import Initialized, initialized
from eftsym.torch._parts import check_parts
from eftsym.torch._reader.nesting import network_of
from eftsym.torch._reader.reading import reading_of
from eftsym.torch._shaped import Shaped
from eftsym.torch._shaping import plan_shaping
from eftsym.torch._survey import Survey

__all__ = ["Shaped", "diagnose", "initialize", "read"]


def read(model: nn.Module, inputs: Any) -> Network:
    """The network that the model computes on such `inputs`, with the variances of its present weights.

    `inputs` is a tensor, or a tuple or dict of the model's arguments. The model is left as it was. An operation with
    no rule is refused, and its module named.

    >>> model = nn.Sequential(nn.Linear(8, 64, bias=False), nn.GELU(), nn.LayerNorm(64))
    >>> _ = nn.init.constant_(model[0].weight, 0.5)
    >>> print(read(model, torch.ones(4, 8)))
    dense(cw=2, cb=0), act('gelu'), layer_norm(eps=1e-05)
    """
    with reading_of(model, inputs) as reading:
        network = network_of(reading)
    for note in reading.tape.notes:
        warn(note)
    return network


def diagnose(model: nn.Module, inputs: Any, *, seed: int = 0) -> Diagnosis:
    """The variance, correlation and gradient at each module: measured on `inputs`, and predicted at infinite width.

    Any model is measured, in the mode that it is in, and left as it was. `seed` chooses dropout's masks, the noise that
    is sent back, and the theory's sample.

    >>> _ = torch.manual_seed(0)
    >>> model = nn.Sequential(*(part for _ in range(12) for part in (nn.Linear(256, 256, bias=False), nn.ReLU())))
    >>> diagnose(model, torch.randn(32, 256)).findings[0].partition(":")[0]
    "The signal dies at '10' (Linear)"
    """
    return diagnosis_of(model, inputs, checked_seed(seed))


def initialize(
    model: nn.Module,
    activation: Source | None = None,
    *,
    method: str = "point",
    cb: Constant | None = None,
    depth: int | None = None,
    shaping: str | None = None,
    tau: Constant | None = None,
    zeta: Constant | None = None,
    generator: torch.Generator | None = None,
    inputs: Any = None,
    weights: str = "gaussian",
) -> Initialized:
    """Draw the model's matrices, biases and embeddings, so that variance and gradient hold steady through its depth.

    The model is read as by `read`. Without `inputs`, it is run on noise of a shape that fits. A plain stack is drawn at
    its activation's critical point. In any other graph each matrix is scaled for what it feeds, and each residual
    branch for the depth. `weights` may be "orthogonal". `method="shape"` also wraps each activation module in a
    `Shaped`. The other arguments are those of `eftsym.init`, whose answer is returned, with the parameters that were
    `changed` and `skipped`. A model that is refused is left as it was.

    >>> model = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 1).requires_grad_(False))
    >>> done = initialize(model)
    >>> f"{done.cw:.4f}", done.changed, done.skipped
    ('1.9880', ['0.weight', '0.bias'], ['2.weight', '2.bias'])
    """
    check_flags(method, cb=cb, depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    is_orthogonal = read_choice("`weights`", weights, ("gaussian", "orthogonal")) == "orthogonal"
    if not isinstance(generator, torch.Generator | None):
        raise InputError("usage", f"generator must be a torch.Generator; got {type(generator).__name__}")
    if isinstance(activation, torch.Tensor | Mapping | tuple):
        raise InputError("usage", "the second argument is the activation; write initialize(model, inputs=...)")
    check_parts(model)
    survey = Survey(model, None if activation is None else read_formula(activation).text, inputs)
    with np.errstate(all="ignore"):
        shaped = plan_shaping(survey, depth, shaping=shaping, tau=tau, zeta=zeta) if method == "shape" else None
        answer = shaped.answer if shaped else plan_critical(survey, method, cb)
    survey.plan.check(generator)
    for caveat in survey.warnings:  # First, so that a caller who makes errors of them keeps the model as it was.
        warn(caveat)
    survey.plan.carry_out(is_orthogonal, generator)
    if shaped:
        shaped.wrap(next(model.parameters()))
    return initialized(answer, survey.plan, is_stack=survey.graph is None)
