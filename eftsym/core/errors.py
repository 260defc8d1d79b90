"""The errors that users see. Anything else that escapes is a fault in eftsym."""


class EftsymError(Exception):
    """`cause` is a short, stable label for programs; `message` is a sentence for people."""

    exit_status = 2

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, dict[str, str]]:
        return {"error": {"cause": self.cause, "message": self.message}}


class InputError(EftsymError, ValueError):
    """The input is wrong, or past a stated limit."""


class UndecidedError(EftsymError, ArithmeticError):
    """The question is sound, but could not be decided within the stated limits."""

    exit_status = 3


class InputWarning(UserWarning):
    """The input has two readings, or may not be what the user meant. The message says what was done."""
