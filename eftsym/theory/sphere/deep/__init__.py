"""The spectral law of the calibrated stack as the depth tends to ∞.

`near_one` expands κ at 1, and `symbolic/spectral_limit.py` turns that into the scales. In the sparse and the
high-disorder regime, `populations` gives the law of a branching process's limit W, and `radial` the quantiles of the
degree from it. `growth` chooses how high disorder is iterated, and `continuous` puts the parts together.
In the low-disorder regime the law stays on the `integers`.
"""
