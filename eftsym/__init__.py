"""Theory of wide random neural networks, for any activation function."""
