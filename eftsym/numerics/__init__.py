"""Quadrature and interpolation that run unchanged on doubles and on wide floats. Their errors are estimates."""
