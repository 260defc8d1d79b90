"""Text in, a SymPy expression out: `definitions` runs the stages.

They are `typesetting`, `remarks`, `scanning`, `brackets`, `clauses`, `statements`, `parsing`, `building` and `chains`.

`algebra` is the only way in which an expression is made, so that the limits hold before SymPy evaluates anything.
"""
