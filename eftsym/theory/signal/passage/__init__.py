"""A signal forwards through a network, and a gradient back: for `propagate`.

A model and inputs go in, and `readings` of the variance, the correlation and the gradient at each step come out.
`two_inputs` starts from a variance and a correlation, with `gap_map` for speed. `real_examples` starts from arrays.
"""
