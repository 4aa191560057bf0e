"""One file per experiment. A file has `get_config()`, and `--config` takes its name."""
