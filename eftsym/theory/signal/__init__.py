"""A signal through a deep network: regimes, fixed points, kernels and finite width.

The folders take any network, each for one job. They share `written_layers`, `one_position`, and `whole_tensor` with
`mixing`. Most other files here are about the plain stack.
"""
