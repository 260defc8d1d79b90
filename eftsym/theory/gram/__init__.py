"""A network and two sets of inputs in; any tile of their NNGP and NTK matrices out.

Each input carries its variance through the layers, and each pair its gap 1 − u and its NTK over the two deviations.
`stack` takes the rules from `symbolic`, the Dual puts them behind its activation in a kernel, and `plan` runs that.
"""
