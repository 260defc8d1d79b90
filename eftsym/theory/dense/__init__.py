"""Fully connected networks at infinite width."""
