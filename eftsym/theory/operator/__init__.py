"""Fourier neural operators at infinite width: an operator and its input in, spectra by layer out."""
