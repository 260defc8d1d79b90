"""A network as frozen data: its layers, its text, and which signals are Gaussian. No mathematics."""
