"""The format of a page of formulas: as asked for, or as the name of its file says."""

from collections.abc import Sequence
from pathlib import Path

from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.core.wording import joined_by

_BY_SUFFIX = {".tex": "latex", ".py": "python"}


def read_format(name: str | None, choices: Sequence[str], standalone: bool, target: Path | None) -> str:
    if name is not None and name not in choices:
        raise InputError("option", f"{arg.format} must be {joined_by('or', choices)}; got {str(name)[:40]!r}")
    if standalone and name not in (None, "latex"):
        message = f"{arg.standalone} makes a LaTeX document, so it cannot go with {named('--format', name)}"
        raise InputError("option", message)
    suffix = target.suffix.lower() if target else ""
    if suffix == ".pdf":
        message = f"cannot write a PDF: write a .tex file with {arg.standalone}, and run pdflatex on it"
        raise InputError("output", message)
    implied = "latex" if standalone else _BY_SUFFIX.get(suffix, "text")
    return name or (implied if implied in choices else "text")
