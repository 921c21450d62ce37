"""Benchmarks. Each module has `measure()`, which yields the rows of `make bench`."""
