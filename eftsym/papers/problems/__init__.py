"""One module for each problem that the papers end on. A run in; the answer beside independent evidence out."""
