"""The recursions in index notation, summed out with exact quadrature, against the commands' numbers."""

from functools import cache
from itertools import islice, product

import numpy as np
import pytest
import sympy

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.operator_inputs import read_input_spectrum, read_operator
from eftsym.render.derivation import Page, as_text
from eftsym.render.topics.pair_ntk import two_inputs
from eftsym.symbolic.rules import C_B, C_W
from eftsym.symbolic.width.indexed import FREE, OMEGA, OUTPUTS, SLOPES, SUMMED, Bracket, indexed_recursion, m, omega
from eftsym.symbolic.width.tangent import BIAS_RATE, NTK_SHIFT, THETA, TRANSPOSED, WEIGHT_RATE, A, B
from eftsym.theory.operator.recursion import layers_of
from eftsym.theory.operator.vertex import vertices
from eftsym.theory.signal.grid import Grid

Z = sympy.symbols("z_0:2")


def sigma(z):
    return z + z**2 / 4


def gaussian_rule(covariance):
    """Points as rows, and weights. It is exact up to the degree 9."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    points, masses = (np.array(list(product(part, repeat=len(covariance)))) for part in (nodes, weights))
    return points @ np.linalg.cholesky(covariance).T, masses.prod(axis=1) / weights.sum() ** len(covariance)


def assignments(formula, indices):
    used = [index for index in indices if formula.has(index)]
    return [dict(zip(used, map(sympy.Integer, values), strict=True)) for values in product((0, 1), repeat=len(used))]


def written_out(constants):
    """Each entry's formula, with the indices summed, and polynomials of the two inputs in its brackets."""
    slopes = {slope: sigma(z).diff(z) for slope, z in zip(SLOPES, Z, strict=True)}
    own = {OMEGA: omega().xreplace({**dict(zip(OUTPUTS, map(sigma, Z), strict=False)), **slopes, **constants})}

    @cache
    def derivative(function, *inputs):
        return Bracket(sympy.Poly(function, *Z).diff((0, inputs.count(0)), (1, inputs.count(1))).as_expr())

    formulas = {}
    for entry, formula in indexed_recursion().items():
        summed = sympy.Add(*(term.xreplace(each) for term in formula.args for each in assignments(term, SUMMED)))
        for free in assignments(entry, FREE):
            outputs = {output: sigma(Z[free[index]]) for output, index in zip(OUTPUTS, free, strict=False)}
            concrete = {
                each: derivative(each.args[0].xreplace(outputs | slopes | own), *sorted(each.args[1:]))
                for each in summed.atoms(Bracket)
            }
            formulas[entry.xreplace(free)] = summed.xreplace(concrete | constants)
    return formulas


def test_the_plain_coordinates_agree_with_the_whitened_ones():
    """The first use no symmetry, and differentiate σ in place of the density."""
    bias, u, depth = 0.2, -0.4, 5
    cw, first = (1 - bias) / (1 + 3 / 16), bias + (1 - bias) * u
    formulas = written_out({C_W: cw, WEIGHT_RATE: cw, C_B: bias, BIAS_RATE: bias})
    brackets = list(sympy.Tuple(*formulas.values()).atoms(Bracket))
    integrands = sympy.lambdify((*Z, THETA), [each.args[0] for each in brackets])
    state, correlation = dict.fromkeys(formulas, 0) | {THETA: first}, first
    for _ in range(depth):
        points, weights = gaussian_rule([[1, correlation], [correlation, 1]])
        means = [(weights * each).sum() for each in integrands(*points.T, state[THETA])]
        values = dict(zip(brackets, means, strict=True)) | state
        state = {entry: float(formula.xreplace(values)) for entry, formula in formulas.items()}
        correlation = bias + cw * weights @ sigma(points).prod(axis=1)
    found = eftsym.kernel("x + x^2/4", depth=depth, at=[u], bias=bias, ntk=True, width=1)
    at_width = found.finite_width
    assert [state[THETA], state[m(0, 1)], state[NTK_SHIFT], state[A] + state[B] + state[TRANSPOSED]] == pytest.approx(
        [found.ntk[0], at_width.correction[0], at_width.ntk_correction[0], at_width.ntk_deviation[0] ** 2], rel=1e-10
    )


def test_the_page_shows_which_neuron_each_index_of_f_belongs_to():
    assert "F_{μν}*⟨∂_μ(σ_a σ_1′)⟩*⟨∂_ν(σ_b σ_2′)⟩" in as_text(Page("", [two_inputs()], []))


@pytest.mark.parametrize("size", [3, 4])
def test_the_operators_printed_vertex_is_that_of_wicks_theorem(size):
    printed = {each["name"]: sympy.sympify(each["expr"]) for each in eftsym.derive("vertex").to_dict()["formulas"]}

    def value(name, **arrays):
        return sympy.lambdify(sympy.symbols(list(arrays)), printed[f"operator_{name}"])(*arrays.values())

    grid = Grid((size,))
    operator = read_operator(read_activation("x + x^2/4")[1], grid, 1, cr=0.6, cw=0.2, cb=0.1)
    layers = list(islice(layers_of(operator, read_input_spectrum("0.5/(1+f)", operator)), 4))
    f, g = np.ix_(range(size), range(size))
    weights, vertex, same = grid.whole(operator.weights), np.zeros((size, size)), np.eye(size)
    for layer, expected in zip(layers, vertices(layers).spectra, strict=True):
        kernel = grid.whole(layer.kernel.values)
        powers = value("covariance", Gamma_f_g=vertex, K_f=kernel[f], delta_f_g=same, delta_f_minus_g=same[-f, g])
        assert powers.diagonal() == pytest.approx(grid.whole(expected.values), rel=1e-11)
        z, masses = gaussian_rule(np.fft.ifft(kernel, norm="forward").real[f - g])
        slopes, bend = (
            np.fft.fft(masses @ each, norm="forward").real for each in ((1 + z[:, :1] / 2) * (1 + z / 2), sigma(z) / 2)
        )
        response = value("response", chi_f_minus_h=slopes[f - g], B_f=bend[f])
        own = np.cov(abs(np.fft.fft(sigma(z), norm="forward")).T ** 2, aweights=masses, ddof=0)
        scales = {"C_f": weights[f], "C_g": weights[g]}
        vertex = value("vertex", M_f_g=own, J_f_h=0, J_g_k=0, Gamma_h_k=0, **scales) + sum(
            value("vertex", M_f_g=0, J_f_h=response[f, h], J_g_k=response[g, k], Gamma_h_k=vertex[h, k], **scales)
            for h, k in product(range(size), repeat=2)
        )
