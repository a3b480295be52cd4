"""What `taskmill worker` does: load the tasks, run a worker, obey signals, supervise processes."""
