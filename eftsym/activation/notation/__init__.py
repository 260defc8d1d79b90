"""Text in, a SymPy expression out: `scanning`, `brackets`, `statements`, `parsing`, `building`, in that order.

`algebra` is the only way in which an expression is made, so that the limits hold before SymPy evaluates anything.
"""
