"""Text or a SymPy expression in; an Activation out, with its pieces, kinks, jumps and growth."""
