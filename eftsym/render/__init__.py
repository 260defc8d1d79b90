"""Results in; terminal text, LaTeX and pictures out."""
