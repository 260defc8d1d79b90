"""The doctests of an adapter need its library. A run says at its end that the library's tests were skipped."""

from importlib.util import find_spec

_ADAPTERS = {"eftsym/torch": "torch", "eftsym/neuraloperator": "neuralop"}

collect_ignore = [folder for folder, library in _ADAPTERS.items() if not find_spec(library)]
