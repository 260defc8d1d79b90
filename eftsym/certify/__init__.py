"""Expressions in; enclosures of their values, roots and integrals out, at any precision."""
