"""Follow both sides of every `if`, by running a function again with each answer, and join what it returns."""

from collections.abc import Callable

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.activation.notation import algebra
from eftsym.activation.python import arrays
from eftsym.activation.python.arrays import Unknown
from eftsym.core import limits
from eftsym.core.errors import InputError

RAISES = "raises"
"""The cause of a refusal where the function itself raises an exception."""

_Answers = dict[object, bool]


class _Fork(BaseException):
    """Not an Exception, so that the function under study does not catch it."""

    def __init__(self, key: object, question: Boolean | Unknown) -> None:
        self.key, self.question = key, question


class Paths:
    def __init__(self) -> None:
        self._answers: _Answers = {}
        self._unknowns = 0
        self._count = 1

    def decide(self, question: Boolean | Unknown) -> bool:
        """The answer on the present path."""
        if question is sympy.true or question is sympy.false:
            return bool(question)
        key: object = question
        if isinstance(question, Unknown):
            key = self._unknowns = self._unknowns + 1
        elif sympy.Not(question) in self._answers:
            return not self._answers[sympy.Not(question)]
        if key not in self._answers:
            raise _Fork(key, question)
        return self._answers[key]

    def explore(self, run: Callable[[], sympy.Expr]) -> sympy.Expr:
        outcome = self._below(run, {})
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def _below(self, run: Callable[[], sympy.Expr], answers: _Answers) -> sympy.Expr | InputError:
        self._answers, self._unknowns = answers, 0
        try:
            return run()
        except InputError as error:
            return error
        except _Fork as fork:
            key, question = fork.key, fork.question
        self._count += 1
        if self._count > limits.PYTHON_PATHS:
            raise InputError("too-large", f"Its conditions make too many paths: the limit is {limits.PYTHON_PATHS}.")
        sides = {answer: self._below(run, {**answers, key: answer}) for answer in (True, False)}
        for answer, outcome in sides.items():
            if isinstance(outcome, InputError) and _may_fail(outcome, question, {**answers, key: answer}):
                return sides[not answer]
        if failure := next((outcome for outcome in sides.values() if isinstance(outcome, InputError)), None):
            return failure
        if isinstance(question, Unknown):
            return sides[True] if sides[True] == sides[False] else arrays.depends_on(question)
        return algebra.if_else(question, sides[True], sides[False])


def _may_fail(error: InputError, question: Boolean | Unknown, answers: _Answers) -> bool:
    """A path may fail where it checks an argument, or where it is taken at single points at most."""
    if isinstance(question, Unknown) or not arrays.varies(question):
        return error.cause == RAISES
    taken = [key if answer else sympy.Not(key) for key, answer in answers.items() if isinstance(key, Boolean)]
    return algebra.cover_the_line([sympy.Not(condition) for condition in taken])
