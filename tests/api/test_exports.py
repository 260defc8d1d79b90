import inspect
import typing

import eftsym


def test_the_type_of_every_result_is_exported():
    exported = {getattr(eftsym, name) for name in eftsym.__all__}
    for function in filter(inspect.isfunction, exported):
        returned = inspect.signature(function).return_annotation
        assert set(typing.get_args(returned) or [returned]) <= exported, function
