"""One file per experiment, with a folder for each paper's. A file has `get_config()`, and `--config` takes its name."""

from pathlib import Path

# Every config also imports as `tfcount.configs.NAME`, whichever folder it is in.
__path__ += [str(Path(__file__).with_name(paper)) for paper in ("counting_paper", "captioning_paper")]
