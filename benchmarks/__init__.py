"""Timings beside the peers. Run one with `python -m benchmarks.NAME --help`; each prints Markdown tables."""
