"""How to initialize a network: for `init`.

A model goes in. `block_map` makes its repeated block a map of the variance, for which `block_criticality` finds the
critical C_W and C_b. `subnetworks` gives the `Wiring` that kernel shaping needs.
"""
