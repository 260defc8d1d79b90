"""Pair averages as generated kernels, for a matrix of pairs that crosses many activations.

The caller describes a `Job`, with the statements that follow each activation. `choice` picks `two_slopes` or
`closed_form`, which fuse the layers; or `tiles`, which covers the pairs by the `fits` of low rank.
"""
