"""Commands that list what is known by name."""

import eftsym
from eftsym.cli.options import (
    Json,
)
from eftsym.cli.output import show


def activations(json: Json = False) -> None:
    """List the activations that are known by name."""
    show(eftsym.activations(), json)


def networks(json: Json = False) -> None:
    """List the networks that are known by name, with their text."""
    show(eftsym.networks(), json)
