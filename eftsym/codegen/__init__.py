"""Expressions in; one description of a kernel, and its source text, out."""
