"""One file per experiment. Each has `get_config()`, and its name is what `--config` takes."""
