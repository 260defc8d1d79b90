"""A calibrated network and a sphere go in; the spectral law of its field, its supports and moments come out."""
