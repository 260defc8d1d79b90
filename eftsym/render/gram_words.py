"""Sentences about Gram matrices."""


def collapse_in_words(name: str, with_diagonal: bool) -> str:
    """It holds no number, so that Python shows it once, however often a search over settings meets it."""
    if with_diagonal:
        return (
            f"the {name.upper()} has collapsed to a constant, to within 1e-6 of its size, though the rows differ. "
            "Lower --depth or --cb, scale the inputs up, or take --cw and --cb from `eftsym init`."
        )
    return (
        f"the {name.upper()} between different rows has collapsed to a constant, to within 1e-6 of the diagonal's "
        "size. Lower --depth or --cw, scale the inputs down, or take --cw and --cb from `eftsym init`."
    )
