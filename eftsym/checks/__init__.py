"""Predictions and samples in; z-scores and a verdict out."""
