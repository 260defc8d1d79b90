"""How μ_L, the slope of a network's map of correlations at 1, grows with the depth: for `classify` and `phases`.

A model goes in, and `network_regime` gives its regime, with a slope or an exponent. `close_inputs` takes two inputs
through the layers, in formulas that hold the Gaussian averages of `average_terms`. `stages` cuts the network into
blocks, `variance_limit` finds where the variance ends up in each, and `depth_law` derives the law from that. Where
there is none, `depth_trend` estimates it in doubles.
"""
