"""The vocabulary's functions as polynomials and bit operations: inlined, free of branches, and good to a few ulp."""
