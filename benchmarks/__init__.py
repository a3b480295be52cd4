"""Side-by-side speed measurements. Run `python -m benchmarks --help`."""
