"""Stored jobs: `DurableQueue` submits and inspects them, and `Worker` runs them."""
