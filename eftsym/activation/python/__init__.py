"""Python in, a SymPy expression out. Text and objects differ only in who calls `operations`.

Text: `syntax` parses it, `outline` finds the activation, and `program` has `interpreter` walk the tree.
Objects: `objects` calls the function on a stand-in from `tracing`, and `agreement` compares the result with it.
Both compute on `arrays`, which share storage as real ones do, and follow each side of an `if` through `paths`.
"""
