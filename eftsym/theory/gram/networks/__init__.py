"""A compiler from any network's graph to a program that gives its NNGP and NTK between blocks of inputs.

`segments` cuts the graph wherever pairs of positions change their offset, and finds the offsets that each part needs.
`steps` fuses the nodes of a segment, `layout` and `transfers` place them in memory, and `program` lists the
instructions. `points` follows each input by itself, for the features that the kernels read, and `sets` keeps those.
`compiled` packs them for a block, with `stored` for the layers that have no step. `plan` runs the blocks.
"""
