"""Python's operators and subscripts on arrays and numbers. The names are those of the `operator` module."""

from dataclasses import replace

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.activation.notation import algebra, functions
from eftsym.activation.notation.building import product
from eftsym.activation.notation.functions import as_number
from eftsym.activation.python import arrays
from eftsym.activation.python.arrays import Array, Chain, Layout, Unknown, chained, dtype_of, number_of, value_of
from eftsym.core.errors import InputError

RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
UNARY = ("neg", "pos", "invert")

_MINUS_ONE = sympy.S.NegativeOne


def operate(name: str, *operands: object) -> object:
    if unknown := next((operand for operand in operands if isinstance(operand, Unknown)), None):
        return Unknown(unknown.what)
    if name in RELATIONS:
        sides = (arrays.attached(number_of(operand)) for operand in operands)
        return arrays.result(algebra.compare(RELATIONS[name], *sides), bool, operands)
    dtypes = set(map(dtype_of, operands))
    if name in ("and", "or", "xor", "invert"):
        return arrays.result(_logic(name, operands), bool, operands)
    if name == "pow" and dtypes == {bool}:
        raise InputError("ambiguous", "Here ^ is a power; write != for the exclusive or of two masks.")
    content = _arithmetic(name, *operands)
    if name == "mul" and dtypes == {bool}:
        return arrays.result(sympy.And(*map(value_of, operands)), bool, operands)
    is_whole = float not in dtypes and name != "truediv" and (name != "pow" or number_of(operands[1]).is_nonnegative)
    return arrays.result(content, int if is_whole else float, operands)


def _logic(name: str, operands: tuple[object, ...]) -> Boolean:
    if any(dtype_of(operand) is not bool for operand in operands):
        raise arrays.NotPythonError("&, | and ~ need masks; put brackets round each comparison.")
    first, *others = map(value_of, operands)
    if name == "xor":
        return sympy.Or(sympy.And(first, sympy.Not(*others)), sympy.And(sympy.Not(first), *others))
    return {"and": sympy.And, "or": sympy.Or, "invert": sympy.Not}[name](first, *others)


def _total(terms: list[sympy.Basic]) -> sympy.Expr:
    return algebra.add(*map(as_number, terms))


def _arithmetic(name: str, left: object, right: object = None) -> sympy.Basic | Chain:
    match name:
        case "pos":
            return value_of(left)
        case "neg":
            return Chain(product, (_MINUS_ONE, *chained(product, left)))
        case "add":
            return Chain(_total, (*chained(_total, left), value_of(right)))
        case "sub":
            return Chain(_total, (*chained(_total, left), product([_MINUS_ONE, *chained(product, right)])))
        case "mul":
            return Chain(product, (*chained(product, left), *chained(product, right)))
        case "truediv":
            divisors = (algebra.reciprocal(as_number(factor)) for factor in chained(product, right))
            return Chain(product, (*chained(product, left), *divisors))
        case "floordiv":
            return algebra.apply(sympy.floor, arrays.settled(_arithmetic("truediv", left, right)))
        case "mod":
            multiple = product([_MINUS_ONE, number_of(right), _arithmetic("floordiv", left, right)])
            return algebra.add(number_of(left), multiple)
    return algebra.power(number_of(left), number_of(right))


def chosen(condition: Boolean, then: sympy.Basic, otherwise: sympy.Basic) -> sympy.Basic:
    if isinstance(then, sympy.Expr) or isinstance(otherwise, sympy.Expr):
        return functions.where(condition, then, otherwise)
    return sympy.Or(sympy.And(condition, then), sympy.And(sympy.Not(condition), otherwise))


def item(array: Array, index: object) -> Array:
    """A mask copies the entries that it picks. Any other index gives a view."""
    if mask := _mask_in(index):
        return Array(array.copy().storage, _picked(array, mask))
    if _takes_all(index):
        return array.view(array.layout)
    if array.layout is not None and arrays.varies(value_of(array)):
        raise _picks_entries()
    return replace(array, layout=None, is_part=True)


def set_item(array: Array, index: object, new: object) -> None:
    if mask := _mask_in(index):
        arrays.common_layout([array.view(_picked(array, mask)), new])
        write_where(array, mask, arrays.as_array(new).view(mask.layout))
    elif _takes_all(index):
        write(array, new)
    else:
        raise _picks_entries()


def write(array: Array, new: object) -> Array:
    array.layout = arrays.common_layout([array, new])
    array.write(value_of(new))
    return array


def write_where(array: Array, mask: object, new: object) -> Array:
    array.layout = arrays.common_layout([array, mask, new])
    new_value = arrays.converted(value_of(new), dtype_of(array))
    array.write(chosen(functions.as_condition(value_of(mask)), new_value, value_of(array)))
    return array


def _picked(array: Array, mask: Array) -> Layout:
    layout = arrays.common_layout([array, mask]) or Layout()
    return Layout(layout.shape, sympy.And(layout.mask, value_of(mask)))


def _mask_in(index: object) -> Array | None:
    index = index[0] if isinstance(index, tuple) and len(index) == 1 else index
    if not isinstance(index, Array):
        return None
    if dtype_of(index) is not bool:
        raise InputError("not-elementwise", "An index must be a mask, such as x < 0.")
    return index


def _takes_all(index: object) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return all(part is Ellipsis or part == slice(None) for part in parts)


def _picks_entries() -> InputError:
    cure = "write the function for one number, or with masks such as y[x < 0]"
    return InputError("not-elementwise", f"This picks entries by their position, which is not elementwise; {cure}.")
