"""A layer of PyTorch as the base of a text's class, as in `class Capped(nn.Hardtanh)`."""

from eftsym.activation.notation import building, calls, libraries
from eftsym.activation.python.arrays import Library
from eftsym.activation.python.definitions import Class, Instance, LibraryMethod
from eftsym.activation.python.names import Names
from eftsym.activation.python.operations import Operations
from eftsym.core.errors import InputError

_OTHER_ATTRIBUTES = ("PReLU", "ReLU6")
"""The others keep each argument as an attribute of the same name, and compute with those alone."""


def base_layer(base: Library, operations: Operations, names: Names) -> Class | None:
    """The class that `base` names, if it is such a layer."""
    layer = libraries.find(".".join(base.path[:-1]), base.path[-1])
    if layer is None or layer.module != "torch.nn" or layer.name in _OTHER_ATTRIBUTES:
        return None
    settings = layer.ordered[1:]

    def initialize(instance: Instance, /, *positional: object, **keywords: object) -> None:
        if len(positional) > len(settings) or set(keywords) - set(settings[len(positional) :]):
            raise InputError("arguments", f"{layer.name} is given an argument that it does not take.")
        given = dict(zip(settings, positional, strict=False)) | keywords
        for name in settings:
            if name not in given:
                if (default := layer.parameters[name]) is None:
                    raise InputError("arguments", f"{layer.name} needs a value for '{name}'.")
                given[name] = calls.literal(default, building.build_definition)
            instance.attributes[name] = names.assigned(name, given[name])

    def forward(instance: Instance, /, input: object) -> object:
        if not instance.attributes.keys() >= set(settings):
            raise InputError("arguments", f"{instance.of.name} must call super().__init__.")
        made = operations.call(("torch", "nn", layer.name), [], {name: instance.attributes[name] for name in settings})
        assert callable(made)
        return made(input)

    return Class(layer.name, {"__init__": LibraryMethod(initialize), "forward": LibraryMethod(forward)}, ())
