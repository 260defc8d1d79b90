"""The two papers' printed numbers go in; their tables, figures and errata, recomputed by the commands, come out."""
