"""What `prepare` was asked for, as each task's code gets it."""

import dataclasses
from pathlib import Path

from tfcount.io import paths


@dataclasses.dataclass(frozen=True)
class PrepareRequest:
    """The arguments of `tfcount.prepare`. `labels` is the one that names the source's file or folder."""

    source: str
    labels: str
    split: str | None
    count_crowds: bool
    augment: str | None
    output: Path
    images: Path | None
    features: Path | None
    backbone_dir: Path | None
    annotations: Path | None
    visual_genome: Path | None
    ids: Path | None
    region_descriptions: Path | None
    proposals: Path | None

    @property
    def labels_path(self) -> Path:
        return paths.parse(self.labels)
