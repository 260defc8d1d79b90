"""What a function's name stands for: an operation written here, or a definition in a data file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NoReturn

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.activation import catalogue
from eftsym.activation.notation import algebra, regions
from eftsym.activation.notation.faults import quoted, suggestion
from eftsym.core import limits, vocabulary
from eftsym.core.errors import InputError
from eftsym.core.naming import named

INVERSES = {name: f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}

_SHORT_HYPERBOLIC = {"sh": "sinh", "ch": "cosh", "th": "tanh"}
SHORT_NAMES = {**_SHORT_HYPERBOLIC, "cth": "coth", "tg": "tan", "ctg": "cot", "cotg": "cot", "tgh": "tanh"}
"""As Russian and French books print them. Without an argument they are parameters, as `th` often is."""

_HIGHEST_HERMITE = 100
_NOT_ELEMENTWISE = {
    *("softmax", "logsoftmax", "softmin", "softmax2d", "gumbelsoftmax", "sparsemax", "entmax", "hardmax", "argmax"),
    *("glu", "swiglu", "geglu", "reglu", "maxout", "crelu", "multiheadattention", "onehot"),
    *("layernorm", "batchnorm", "rmsnorm", "groupnorm", "instancenorm", "normalize", "standardize"),
    *("sum", "mean", "std", "cumsum", "norm", "logsumexp", "argmin"),
}


@dataclass(frozen=True)
class Operation:
    build: Callable[..., sympy.Basic]
    fewest: int = 1
    most: int = 1


def as_number(value: object) -> sympy.Expr:
    """A condition counts as 1 where it holds and 0 elsewhere."""
    if isinstance(value, sympy.Expr):
        return value
    if isinstance(value, Boolean):
        return algebra.if_else(value, sympy.S.One, sympy.S.Zero)
    raise InputError("syntax", "Expected one number here. Decimals take a point, not a comma.")


def is_condition(value: object) -> bool:
    """To SymPy a symbol is a Boolean too."""
    return isinstance(value, Boolean) and not isinstance(value, sympy.Expr)


def as_condition(value: object) -> Boolean:
    """A number counts as true where it is not zero."""
    return value if is_condition(value) else algebra.compare("!=", as_number(value), sympy.S.Zero)


def _numeric(function: type[sympy.Function], *arguments: object) -> sympy.Expr:
    return algebra.apply(function, *map(as_number, arguments))


def _logical(function: type[Boolean], *arguments: object) -> Boolean:
    return function(*map(as_condition, arguments))


def _extreme(function: type[sympy.Function], *arguments: object) -> sympy.Expr:
    candidates = arguments[0] if len(arguments) == 1 else arguments
    if not isinstance(candidates, tuple):
        raise InputError("not-elementwise", "max and min need two arguments; with one they are not elementwise.")
    return _numeric(function, *candidates)


def _logarithm(value: object, base: object = sympy.E) -> sympy.Expr:
    return algebra.multiply(_numeric(sympy.log, value), algebra.reciprocal(_numeric(sympy.log, base)))


def root(value: object, order: object) -> sympy.Expr:
    """An odd root is the real one."""
    radicand, degree = as_number(value), as_number(order)
    exponent = algebra.reciprocal(degree)
    if degree.is_odd and not radicand.is_nonnegative:
        return algebra.multiply(_numeric(sympy.sign, radicand), algebra.power(_numeric(sympy.Abs, radicand), exponent))
    return algebra.power(radicand, exponent)


def may_be_flat(value: sympy.Expr) -> bool:
    """Whether it may keep one value on an interval. Without a switch, only a constant does."""
    return bool(value.is_number or value.has(*vocabulary.SWITCHES))


def _round_to_even(value: object) -> sympy.Expr:
    number = as_number(value)
    if not may_be_flat(number):  # Then ties are single points.
        return _numeric(sympy.floor, algebra.add(number, sympy.S.Half))
    half, quarter = algebra.multiply(number, sympy.S.Half), sympy.Rational(1, 4)
    return algebra.add(_numeric(sympy.floor, half + quarter), _numeric(sympy.ceiling, half - quarter))


def _power_series(value: object, coefficients: object) -> sympy.Expr:
    """The coefficients start with the constant."""
    listed = coefficients if isinstance(coefficients, tuple) else (coefficients,)
    powers = (algebra.power(as_number(value), sympy.Integer(degree)) for degree in range(len(listed)))
    return algebra.add(*map(algebra.multiply, map(as_number, listed), powers))


def _unit_hermite(value: object, degree: object) -> sympy.Expr:
    """He_n/√n!, whose mean square is 1 on a standard normal input."""
    if not isinstance(degree, sympy.Integer) or not 0 <= degree <= _HIGHEST_HERMITE:
        raise InputError("arguments", f"A Hermite polynomial's degree is a whole number up to {_HIGHEST_HERMITE}.")
    coefficients = sympy.hermite_prob_poly(degree, polys=True).all_coeffs()
    return algebra.multiply(_power_series(value, tuple(coefficients[::-1])), 1 / sympy.sqrt(sympy.factorial(degree)))


def _interpolation(
    value: object, knots: object, heights: object, left: object = None, right: object = None
) -> sympy.Expr:
    """Straight lines between the points of a table, and a constant beyond each end."""
    if not isinstance(knots, tuple) or not isinstance(heights, tuple) or len(knots) != len(heights) or not knots:
        raise InputError("arguments", "interp takes x and two lists of the same length.")
    number, points = as_number(value), list(zip(map(as_number, knots), map(as_number, heights), strict=True))
    rows = [(points[0][1] if left is None else as_number(left), algebra.compare("<", number, points[0][0]))]
    for (start, low), (end, high) in pairwise(points):
        if not (end - start).is_positive:
            raise InputError("arguments", "The first list of interp must hold increasing numbers.")
        line = algebra.add(low, algebra.multiply((high - low) / (end - start), number - start))
        rows.append((line, algebra.compare("<=", number, end)))
    return algebra.cases([*rows, (points[-1][1] if right is None else as_number(right), sympy.true)])


def where(condition: object, then: object, otherwise: object) -> sympy.Expr:
    return algebra.if_else(as_condition(condition), as_number(then), as_number(otherwise))


def _piecewise(*pairs: object) -> sympy.Expr:
    branches = [pair for pair in pairs if isinstance(pair, tuple) and len(pair) == 2]
    if len(branches) < len(pairs):
        raise InputError("arguments", "Piecewise takes pairs, as in Piecewise((0, x < 0), (x, True)).")
    rows = [(as_number(value), as_condition(condition)) for value, condition in branches]
    regions.warn_if_hidden([condition for _, condition in rows])
    return algebra.cases(rows)


_ANY = limits.FORMULA_NODES
_OPERATIONS = {
    **{
        function.__name__.lower(): Operation(partial(_numeric, function))
        for function in (*vocabulary.SMOOTH, sympy.Abs, sympy.sign, sympy.floor, sympy.ceiling)
    },
    "log": Operation(_logarithm, 1, 2),
    "heaviside": Operation(partial(_numeric, sympy.Heaviside), 1, 2),
    "max": Operation(partial(_extreme, sympy.Max), 1, _ANY),
    "min": Operation(partial(_extreme, sympy.Min), 1, _ANY),
    "root": Operation(root, 2, 2),
    "rint": Operation(_round_to_even),
    "powerseries": Operation(_power_series, 2, 2),
    "unithermite": Operation(_unit_hermite, 2, 2),
    "interp": Operation(_interpolation, 3, 5),
    "where": Operation(where, 3, 3),
    "piecewise": Operation(_piecewise, 1, _ANY),
    "logicaland": Operation(partial(_logical, sympy.And), 1, _ANY),
    "logicalor": Operation(partial(_logical, sympy.Or), 1, _ANY),
    "logicalnot": Operation(partial(_logical, sympy.Not)),
}
_ALIASES = {
    **{f"{prefix}{name}": inverse for name, inverse in INVERSES.items() for prefix in ("arc", "ar")},
    **dict.fromkeys(("maximum", "fmax"), "max"),
    **dict.fromkeys(("minimum", "fmin"), "min"),
    **dict.fromkeys(("fabs", "absolute"), "abs"),
    **dict.fromkeys(("sgn", "signum"), "sign"),
    **dict.fromkeys(("step", "unitstep", "binarystep", "heavisidetheta"), "heaviside"),
    **dict.fromkeys(("select", "ifelse"), "where"),
    "arctg": "atan",
    **{f"{prefix}{short}": f"a{name}" for short, name in _SHORT_HYPERBOLIC.items() for prefix in ("arc", "ar")},
    "ln": "log",
    "ceil": "ceiling",
}


def find(name: str) -> Operation | catalogue.Entry | None:
    """The function called `name`, whatever its capitals and underscores."""
    key = catalogue.key(name)
    if key == "phi" and name != "Phi":  # The small letter is a parameter.
        return None
    return _OPERATIONS.get(_ALIASES.get(key, key)) or catalogue.find(key)


def refuse_if_not_elementwise(name: str) -> None:
    if catalogue.key(name) in _NOT_ELEMENTWISE:
        message = f"{name} is not elementwise: it mixes several numbers, and an activation is a function of one number."
        raise InputError("not-elementwise", message + gate_advice(name))


def gate_advice(name: str) -> str:
    """For the name of a gated unit, how to ask about it; and else nothing."""
    network = named("--network", "glu")
    if (key := catalogue.key(name)) in catalogue.GATED:
        return f" It is a gated block: give the activation {catalogue.GATED[key]} with {network}."
    if key == "glu":
        return f" For a gated block, classify swiglu, geglu or reglu, or give the activation sigmoid with {network}."
    return ""


def refuse_unknown(name: str) -> NoReturn:
    refuse_if_not_elementwise(name)
    raise InputError("unknown-name", f"Unknown function {quoted(name)}.{suggestion(name, names())}")


@cache
def names() -> tuple[str, ...]:
    """The usual spelling of every function, for suggestions."""
    return (*_OPERATIONS, "ln", "maximum", "minimum", *(entry.name for entry in catalogue.definitions()))
