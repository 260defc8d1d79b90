"""Benchmarks. Each module named in `__main__.GROUPS` has `rows()`, which yields one `harness.Row` for each target."""
