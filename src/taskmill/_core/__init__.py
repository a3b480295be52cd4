"""The in-memory queue. It knows nothing of storage."""
