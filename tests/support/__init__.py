"""Real servers and network faults, for the tests, the benchmarks and the chaos run."""
