"""Source text in; compiled, cached and threaded functions out."""
