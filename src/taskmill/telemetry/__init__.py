"""Logs, Prometheus metrics and OpenTelemetry traces: see `logs`, `metrics` and `tracing`."""
