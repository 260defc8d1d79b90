"""The kernel of a network without positions, as a function of the correlation: for `kernel` and `theory.sphere`.

A model goes in. `steps` fixes its variances, which leaves a program that runs on any form of the correlation.
`graph_kernel` runs it on balls and on arrays, and gives κ and the NTK.
"""
