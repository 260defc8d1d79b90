"""Expressions in; exact formulas out. Nothing here is a float."""
