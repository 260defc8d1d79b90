"""Calls of what a text defines: its functions, its classes and their methods."""

import ast
from abc import abstractmethod
from dataclasses import replace
from functools import partial

import sympy

from eftsym.activation.notation import functions
from eftsym.activation.notation.faults import quoted
from eftsym.activation.python import arrays, float_limits, names
from eftsym.activation.python.arrays import Library, NotPythonError, Unknown
from eftsym.activation.python.definitions import (
    ENTRY_METHODS,
    Class,
    Frame,
    Function,
    Instance,
    LibraryMethod,
    Returned,
    Super,
    usable,
)
from eftsym.activation.python.expressions import Expressions
from eftsym.activation.python.operations import OWN_BACKWARD
from eftsym.core.errors import InputError

KEEP_THE_VALUE = (
    *("jit", "njit", "script", "script_method", "compile", "function", "compact", "wraps", "cache", "lru_cache"),
    *("dataclass", "override", "export", "ignore", "wrap", "final", "custom_fwd", "custom_bwd", "once_differentiable"),
    *("keras_export", "use_kernel_forward_from_hub", "jit_fuser", "vmap"),
)
"""Decorators and wrappers that change how a function runs, and not what it gives."""

_BOOKKEEPING = ("__init__", "build", "save_for_backward", "mark_dirty", "eval", "to", "cuda", "cpu", "float", "double")


class Calls(Expressions):
    @abstractmethod
    def block(self, statements: list[ast.stmt], frame: Frame) -> Returned | None: ...

    def call(self, callee: object, positional: list[object], keywords: dict[str, object]) -> object:
        if isinstance(callee, Library):
            return self._call_library(callee, positional, keywords)
        if isinstance(callee, Class):
            return self._instance(callee, positional, keywords)
        if isinstance(callee, Instance):
            return self.call(self.entry_method(callee), positional, keywords)
        if not callable(callee) or isinstance(callee, sympy.Basic):
            raise NotPythonError("This is called, and is not a function.")
        try:
            return callee(*positional, **keywords)
        except TypeError as error:
            raise InputError("arguments", "The arguments of this call are not understood.") from error

    def _call_library(self, library: Library, positional: list[object], keywords: dict[str, object]) -> object:
        name = library.path[-1]
        if name == "partial" and positional:
            first, *given = positional
            return lambda *more, **named: self.call(first, [*given, *more], keywords | named)
        if name in KEEP_THE_VALUE and len(positional) == 1 and isinstance(positional[0], Function | Instance):
            return positional[0]
        if name == "len" and len(positional) == 1 and isinstance(positional[0], list | tuple):
            return len(positional[0])
        if len(library.path) > 1 and not names.is_module(library.path[0]):
            raise InputError(
                "unknown-name", f"{quoted('.'.join(library.path))} is not known; paste its definition too."
            )
        if name == "finfo":
            return float_limits.finfo(library.path[0], next(iter([*positional, *keywords.values()]), None))
        if name in ("vectorize", "frompyfunc", "Sequential", "piecewise"):
            positional = list(map(self._callable, positional))
        return self.operations.call(library.path, positional, keywords)

    def _callable(self, value: object) -> object:
        if isinstance(value, list):
            return list(map(self._callable, value))
        if isinstance(value, Library | Instance):
            return lambda *positional: self.call(value, list(positional), {})
        return value

    def _run_on_each_entry(self, function: Function, positional: list[object], keywords: dict[str, object]) -> object:
        return self.operations.on_each_entry(lambda *entries: self._run(function, list(entries), keywords), *positional)

    def _run(self, function: Function, positional: list[object], keywords: dict[str, object]) -> object:
        frame = Frame(function.frame, self._bound(function, positional, dict(keywords)))
        if function.owner and positional and isinstance(instance := positional[0], Instance):
            frame.names["super"] = partial(_super, instance, function.owner)
        if isinstance(function.node, ast.Lambda):
            return self.whole_value(function.node.body, frame)
        returned = self.block(function.node.body, frame)
        return returned.value if returned else None

    def _bound(self, function: Function, positional: list[object], keywords: dict[str, object]) -> dict[str, object]:
        spec = function.node.args
        ordered = [argument.arg for argument in (*spec.posonlyargs, *spec.args)]
        bound = dict(zip(ordered, positional, strict=False))
        for name in (*ordered, *(argument.arg for argument in spec.kwonlyargs)):
            if name in keywords and name not in bound:
                bound[name] = keywords.pop(name)
            elif name not in bound:
                if name not in function.defaults:
                    raise InputError("arguments", f"{function.name} needs a value for {quoted(name)}.")
                chosen = self.names.setting(name)
                bound[name] = function.defaults[name] if chosen is None else chosen
        extra = tuple(positional[len(ordered) :])
        if (extra and not spec.vararg) or (keywords and not spec.kwarg):
            raise InputError("arguments", f"{function.name} is given an argument that it does not take.")
        return bound | {each.arg: value for each, value in ((spec.vararg, extra), (spec.kwarg, keywords)) if each}

    # Objects

    def _instance(self, made: Class, positional: list[object], keywords: dict[str, object]) -> Instance:
        instance = Instance(made)
        if made.member("__init__"):
            self.call(self.member(instance, "__init__", 0), positional, keywords)
        elif positional:
            raise InputError("arguments", f"{made.name} has no __init__, so give its fields by name.")
        else:
            instance.attributes |= keywords
        if made.member("build"):
            self.call(self.member(instance, "build", 0), [Unknown("the array's shape")], {})
        return instance

    def entry_method(self, instance: Instance) -> object:
        name = next((name for name in ENTRY_METHODS if instance.of.member(name)), None)
        if name is None:
            raise InputError("not-a-formula", f"{instance.of.name} has no forward, call or __call__ method.")
        return self.member(instance, name, 0)

    def member(self, owner: object, name: str, position: int) -> object:
        if isinstance(owner, Library):
            return names.library_member(owner, name)
        if isinstance(owner, Unknown):
            return Unknown(owner.what)
        if isinstance(owner, Class):
            return self._class_member(owner, name)
        if isinstance(owner, Super):
            found = replace(owner.above, members={}).member(name)
            return self._as_method(found, owner.instance) if found else self._inherited(owner.instance, name, None)
        if isinstance(owner, Instance):
            if name in owner.attributes:
                return owner.attributes[name]
            if any(name in each.members for each in owner.of.lineage()):
                return self._as_method(usable(owner.of.member(name)), owner)
            return self._inherited(owner, name, position)
        if isinstance(owner, arrays.Coefficients) and name in ("float", "double", "to", "type_as", "clone", "detach"):
            return lambda *_, **__: owner
        if callable(owner) and not isinstance(owner, sympy.Basic):
            raise InputError("unknown-name", f"{quoted(name)} is not known here; paste its definition too.")
        return self.operations.attribute(arrays.as_array(owner), name)

    def _class_member(self, made: Class, name: str) -> object:
        if name == "apply" and made.is_autograd and isinstance(forward := made.member("forward"), Function):
            self.operations.notes.add(OWN_BACKWARD)
            return forward if made.member("setup_context") else replace(forward, bound=(Instance(),))
        if (found := made.member(name)) is None:
            raise InputError("unknown-name", f"{made.name} has no {quoted(name)}.")
        return replace(found, bound=(made,)) if isinstance(found, Function) and found.role == "classmethod" else found

    def _as_method(self, found: object, instance: Instance) -> object:
        if isinstance(found, LibraryMethod):
            return partial(found.run, instance)
        if not isinstance(found, Function) or found.role == "staticmethod":
            return found
        method = replace(found, bound=(instance.of if found.role == "classmethod" else instance,))
        return method() if found.role == "property" else method

    def _inherited(self, instance: Instance, name: str, position: int | None) -> object:
        """What a library's base class provides. Any other attribute is a function by that name, or a parameter."""
        if name in _BOOKKEEPING:
            return lambda *_, **__: instance
        if name in ("register_buffer", "register_parameter"):
            return lambda key, value, **_: instance.attributes.update({key: self.names.assigned(key, value)})
        if name == "training":
            return False
        if name != "threshold" and name not in self.names.scope.values and functions.find(name):
            return Library((name,))
        if position is None:
            raise InputError("unknown-name", f"The base class's {quoted(name)} is not defined in the text.")
        return self.names.open_parameter(name, position)


def _super(instance: Instance, above: Class, *_: object) -> Super:
    return Super(instance, above)
