"""What `prepare` was asked for, as each task's code gets it."""

import dataclasses
from pathlib import Path

from tfcount.io import paths


@dataclasses.dataclass(frozen=True)
class PrepareRequest:
    """The arguments of `tfcount.prepare`. `labels` is the one that names the source's file or folder."""

    source: str
    labels: str
    images: Path | None
    features: Path | None
    split: str | None
    visual_genome: Path | None
    ids: Path | None
    region_descriptions: Path | None
    proposals: Path | None
    backbone_dir: Path | None
    count_crowds: bool = False
    annotations: Path | None = None
    augment: str | None = None
    output: Path = Path()

    @property
    def labels_path(self) -> Path:
        return paths.parse(self.labels)
