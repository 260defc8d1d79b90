import re

import mpmath
import numpy as np
import pytest

from eftsym.codegen.elementary import circular, exponentials, logarithms
from eftsym.codegen.formulas import elementwise
from eftsym.codegen.targets import kernels_source
from eftsym.core.vocabulary import x

mp = mpmath.mp.clone()
mp.dps = 40
INF, NAN = np.inf, np.nan
ULPS = 5


def bounded(function, limit):
    """mpmath is slow on huge arguments, where a double has long since saturated."""
    return lambda y: function(max(min(y, limit), -limit))


CASES = {
    "exp": (exponentials.exp, bounded(mp.exp, 999), 0, INF),
    "expm1": (exponentials.expm1, bounded(mp.expm1, 999), -1, INF),
    "tanh": (exponentials.tanh, bounded(mp.tanh, 999), -1, 1),
    "sigmoid": (exponentials.sigmoid, bounded(mp.sigmoid, 999), 0, 1),
    "sinh": (exponentials.sinh, bounded(mp.sinh, 999), -INF, INF),
    "cosh": (exponentials.cosh, bounded(mp.cosh, 999), INF, INF),
    "erf": (exponentials.erf, bounded(mp.erf, 99), -1, 1),
    "erfc": (exponentials.erfc, bounded(mp.erfc, 99), 2, 0),
    "log": (logarithms.log, mp.log, NAN, INF),
    "log1p": (logarithms.log1p, mp.log1p, NAN, INF),
    "softplus": (logarithms.softplus, lambda y: y if y > 999 else mp.log1p(mp.exp(max(y, -999))), 0, INF),
    "tanh_softplus": (exponentials.tanh_softplus, bounded(lambda y: mp.tanh(mp.log1p(mp.exp(y))), 999), 0, 1),
    "asinh": (logarithms.asinh, mp.asinh, -INF, INF),
    "acosh": (logarithms.acosh, mp.acosh, NAN, INF),
    "atanh": (logarithms.atanh, mp.atanh, NAN, NAN),
    "power": (lambda y: logarithms.power(y, 0.7, 0.0), lambda y: y ** mp.mpf(0.7), NAN, INF),
    "high_power": (lambda y: logarithms.power(y, 300.5, 0.0), lambda y: y ** mp.mpf(300.5), NAN, INF),
    "sin": (circular.sin, mp.sin, NAN, NAN),
    "cos": (circular.cos, mp.cos, NAN, NAN),
    "tan": (circular.tan, mp.tan, NAN, NAN),
    "atan": (circular.atan, mp.atan, -np.pi / 2, np.pi / 2),
    "asin": (circular.asin, mp.asin, NAN, NAN),
    "acos": (circular.acos, mp.acos, NAN, NAN),
}


def points():
    random = np.random.default_rng(0)
    closest_to_a_quarter_turn = np.ldexp(6381956970095103.0, 797)
    edges = [0, 5e-324, 1e-310, 1, 1 - 2**-53, 1 + 2**-52, 709.7, 710.4, 745, 26.9, 1e22, 1.7e308, np.pi, np.pi / 2]
    spread = [random.uniform(0, top, 120) for top in (1, 3, 30, 750)] + [10 ** random.uniform(-308, 308, 200)]
    sizes = np.concatenate([edges, [closest_to_a_quarter_turn], 10 ** random.uniform(-12, 22, 100), *spread])
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("name", CASES)
def test_function_is_accurate_and_vectorised(name):
    routine, reference, at_minus_infinity, at_infinity = CASES[name]
    module = {}
    exec(kernels_source("numba", "A test.", *elementwise("value", routine(x))), module)
    at = np.concatenate([[-INF, INF, NAN], points()])
    values = np.empty_like(at)
    module["fill_value"](at, values)

    exact = [reference(mp.mpf(each)) for each in at[3:]]
    expected = np.array([at_minus_infinity, at_infinity, NAN] + [NAN if mp.im(v) else float(mp.re(v)) for v in exact])
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(values[~finite], expected[~finite])
    ulps = np.abs(values[finite] - expected[finite]) / np.spacing(np.abs(expected[finite]))
    assert ulps.max() <= ULPS, at[finite][ulps.argmax()]

    (code,) = module["fill_value"].inspect_llvm().values()
    assert re.search(r"(fmul|fadd) [a-z ]*<\d+ x double>", code)
    declared = set(re.findall(r"declare [^@]*double[^@]*@([\w.]+)\(", code))
    assert all(re.match(r"llvm\.(fma|fabs|copysign|sqrt|floor|rint|masked|vector)", each) for each in declared), (
        declared
    )
