"""The terms in 1/n for one input, layer by layer. A `Flow` and a derived recursion go in; balls come out.

`walk` runs any recursion of `symbolic.width` on the `Dual`'s averages. `cumulants` and `tangent` set its two uses up.
"""
