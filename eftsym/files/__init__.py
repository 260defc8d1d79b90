"""Users' files in; results out, atomically."""
