"""Python in, a SymPy expression out. Text and objects differ only in who calls `operations`.

Text: `syntax` parses it, `expressions`, `calling` and `interpreter` walk the tree, and `program` finds the activation.
Objects: `objects` calls the function on a stand-in from `tracing`, and `agreement` compares the result with it.
Both compute on `arrays`, which share storage as real ones do, and follow each side of an `if` through `paths`.
"""
