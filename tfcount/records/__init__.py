"""The record folder, which `prepare` writes and `train` and `evaluate` read. Nothing here knows a task."""
