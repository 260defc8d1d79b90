"""The regimes and spectra of residual and convolutional networks, against sampled ones."""

import numpy as np
from numpy.polynomial import legendre

from eftsym.api.classify import classify
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import model_at_depth, read_model
from eftsym.api.propagate import propagate
from eftsym.api.spectrum import spectrum
from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.networks import sample_kernels
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import (
    Curve,
    Plot,
    against_samples,
    at_infinite_width,
    extrapolation_in_words,
    given,
    widths,
)
from eftsym.render.report import Table
from eftsym.render.results.classify import NetworkClassification

_ACTIVATION, _CW, _DEPTHS = "tanh", 2, (2, 4, 8, 16)
_CLASSIFIED = "sigmoid", "relu", "tanh"
_ON_VECTORS = {"residual": "resnet", "pre-norm": "pre_norm", "post-norm": "post_norm"}
_NETWORKS = _ON_VECTORS | {"convolutional": 'repeat(depth, conv(3, padding="circular"), act()), global_pool(), dense()'}
_POSITIONS, _WIDTH, _DEGREES = 3, 64, 200
_CLOSE_GAP, _CORRELATIONS = 1e-8, np.array([-0.9, -0.5, 0.3, 0.7, 0.95])


def _classified(activation: str, network: str) -> NetworkClassification:
    found = classify(activation, network=network, cw=_CW)
    assert isinstance(found, NetworkClassification)
    return found


def _gaps(name: str, depth: int, correlations: Doubles, networks: int, run: Run) -> list[Doubles]:
    """At each width, 1 − the outputs' correlation between one input and others that have these correlations with it."""
    angles = np.arccos([1, *correlations])
    inputs = np.sqrt(2) * np.column_stack([np.cos(angles), np.sin(angles)])
    if name not in _ON_VECTORS:
        inputs = np.repeat(inputs[:, None], _POSITIONS, axis=1)
    model, found = model_at_depth(read_model(_NETWORKS[name], read_activation(_ACTIVATION)[1], _CW, 0), depth), []
    for width in widths(_WIDTH):
        stream = list(_NETWORKS).index(name) + len(_NETWORKS) * (width + depth)
        kernels = sample_kernels(
            model, inputs, width=width, networks=networks, seed=run.seed, stream=stream, ntk=False, threads=run.threads
        ).covariance
        sizes = np.sqrt(np.einsum("nii->ni", kernels))
        found.append(1 - kernels[:, 0, 1:] / (sizes[:, :1] * sizes[:, 1:]))
    return found


def _growth(name: str, networks: int, run: Run) -> Curve:
    close = 1 - _CLOSE_GAP
    passages = (propagate(_ACTIVATION, network=_NETWORKS[name], cw=_CW, depth=L, correlation=close) for L in _DEPTHS)
    theory = [(1 - given(each.steps[-1].correlation)) / _CLOSE_GAP for each in passages]
    gaps = np.concatenate([_gaps(name, depth, np.array([close]), networks, run) for depth in _DEPTHS], axis=2)
    return Curve(name, _DEPTHS, theory, at_infinite_width(*gaps / _CLOSE_GAP))


def _kernel(name: str, depth: int, networks: int, run: Run) -> Curve:
    """Less the input's correlation, which would hide the differences between the networks."""
    masses = spectrum(_ACTIVATION, network=_NETWORKS[name], cw=_CW, depth=depth, lmax=_DEGREES).mass.astype(float)
    masses[1] -= 1
    sampled = at_infinite_width(
        *(1 - gaps - _CORRELATIONS for gaps in _gaps(name, depth, _CORRELATIONS, networks, run))
    )
    fine = np.linspace(-1, 1, 201)
    theory, line = (legendre.legval(at, masses) for at in (_CORRELATIONS, fine))
    return Curve(name, _CORRELATIONS, theory, sampled, (fine, line))


def _exhibit(run: Run) -> Exhibit:
    networks, depth = 150 if run.quick else 1200, _DEPTHS[2]
    growths = [_growth(name, networks, run) for name in _NETWORKS]
    kernels = [_kernel(name, depth, networks, run) for name in _ON_VECTORS]
    plots = [
        Plot("Growth of a small squared angle", ("depth $L$", r"$\mu_L$"), growths),
        Plot(f"The spectrum summed, at depth {depth}", ("inputs' correlation $u$", r"$\kappa_L(u) - u$"), kernels),
    ]
    verdicts = {name: [_classified(each, text).verdict for each in _CLASSIFIED] for name, text in _NETWORKS.items()}
    deepest = ", ".join(f"{curve.theory[-1]:.3g} ({curve.label})" for curve in growths)
    return against_samples(
        plots,
        networks,
        f"For {_ACTIVATION} at depth {_DEPTHS[-1]}, μ is {deepest}.",
        f"Networks of {_ACTIVATION} with C_W = {_CW}. Lines are from propagate on the left. On the right they are the "
        "sum of spectrum's masses times the Legendre polynomials. Markers are means ± s.e. over "
        f"{extrapolation_in_words(networks, _WIDTH)}. The convolutions run on a ring of {_POSITIONS} positions.",
        f"The regimes as L grows, with C_W = {_CW}:",
        Table([(name, *row) for name, row in verdicts.items()], ("Network", *_CLASSIFIED)),
    )


PROBLEM = Problem(
    "architectures",
    "open problem: other architectures",
    _exhibit,
    question="What are the kernels and the regimes of networks that are no plain stacks, such as convolutional ones?",
    answer="The three regimes carry over, once they are read from μ_L = κ_L′(1), the factor on the squared angle "
    "between close inputs. A skip can slow its growth from exponential to a power of L. Convolutions have the regime "
    "of the plain stack, on inputs that are the same at every position.",
    command=("classify", "tanh", "--network", "pre_norm"),
    remains="a convolutional kernel is not isotropic on images that vary with position, so it has no angular spectrum. "
    "gram computes it, but no regime or geometry is derived for it. Softmax attention is only sampled.",
)
