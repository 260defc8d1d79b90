"""The formulas that `derive` prints for an activation or a network. Formulas and descriptions go in.

`closed_forms` and `width_formulas` put one activation's averages into a recursion.
`block_formulas` gives the recursions of one block, and `closed_slope` gives μ_L where that has a closed form.
`mixtures` gives κ′(1) of one layer in the parameters that enter it linearly.
"""
