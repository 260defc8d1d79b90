"""The formulas that `derive` prints for a network. Its description and its activations' formulas go in.

`block_formulas` gives the recursions of one block, and `closed_slope` gives μ_L where that has a closed form.
`mixtures` gives κ′(1) of one layer in the parameters that enter it linearly.
"""
