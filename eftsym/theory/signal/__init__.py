"""One input, or two of equal variance, through a deep network: regimes, fixed points, kernels and finite width."""
