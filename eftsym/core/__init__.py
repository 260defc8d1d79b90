"""What every stage shares: errors, limits, the vocabulary of formulas, and numbers that know their accuracy."""
