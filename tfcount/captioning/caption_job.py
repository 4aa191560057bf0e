"""What `prepare captions` writes: each image's captions, with its pixels, its features and any proposals."""

import dataclasses
import functools
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from tfcount.captioning import caption_records
from tfcount.captioning.caption_records import CaptionRecord
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.image_encoder import ImageEncoder, precision_for
from tfcount.configuration.schema import CAPTIONING
from tfcount.formats.examples import Captioned, RegionCaption
from tfcount.formats.proposal_files import ProposalFile
from tfcount.images.edge_boxes import EdgeBoxes
from tfcount.images.photograph import Photograph
from tfcount.images.resize import resize_array
from tfcount.records.record_folder import RecordFolder, noting, precision_of
from tfcount.records.sources import EarlierRecords, Source
from tfcount.types import Tensor

# More than most configs attend to, so that one record folder serves runs with different numbers of regions
_PROPOSALS_KEPT = 200
_LARGEST_FILE_KEPT = 500_000
_SHRUNK_SIZE = 1024


class CaptionJob:
    """A `shards.Job`, whose `source` gives an image's file, or its record in an earlier folder."""

    task = CAPTIONING

    def __init__(
        self,
        images: Sequence[Captioned],
        source: Source[bytes | CaptionRecord],
        config: CaptionerConfig,
        proposals: ProposalFile | None = None,
        backbone_dir: Path | None = None,
        objects: Mapping[str, Sequence[RegionCaption]] | None = None,
    ) -> None:
        self._objects = objects or {}
        self.source, self._config, self._proposal_file, self._backbone_dir = source, config, proposals, backbone_dir
        self._images: Mapping[str, Captioned] = {captioned.image: captioned for captioned in images}
        self.num_labels = {captioned.image: len(captioned.captions) for captioned in images}
        has_proposals = proposals or config.regions == "proposals"
        self._num_proposals = max(config.num_regions, _PROPOSALS_KEPT) if has_proposals else 0
        self._edge_boxes = EdgeBoxes(config.edge_model) if has_proposals and not proposals else None
        self.notes = dict[str, str]()
        self.features = {name: value for name, value in config.features().items() if value is not None}
        self.features |= {"mirrored": stores_mirrored(config), "proposals": self._num_proposals}
        self._is_rescaled = (
            isinstance(source, EarlierRecords) and source.features.get("map_scale", 1) != config.map_scale
        )
        self._precision = precision_of(source.features) if isinstance(source, EarlierRecords) else precision_for(config)
        self.features |= noting(self._precision)
        if has_proposals:
            self.features["proposal_source"] = "a file" if proposals else caption_records.proposal_source(config)

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the backbone and OpenCV for itself."""
        state = {name: value for name, value in vars(self).items() if name != "_encode"}
        return {**state, "_edge_boxes": bool(self._edge_boxes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _edge_boxes=EdgeBoxes(state["_config"].edge_model) if state["_edge_boxes"] else None)

    def inputs(self, image: str) -> list[Any]:
        proposals = (
            self._proposal_file.fingerprint if self._proposal_file else self._edge_boxes and self._config.edge_model
        )
        objects = [[dataclasses.astuple(own) for own in self._objects[image]]] if image in self._objects else []
        return [dataclasses.astuple(self._images[image]), proposals, *objects]

    def serialize(self, image: str) -> bytes:
        found = self.source(image)
        if isinstance(found, CaptionRecord):
            photograph = Photograph.read(found.encoded) if self._edge_boxes or self._is_rescaled else None
            encoded, size = found.encoded, found.size
            views = {name: values[: 1 + self.features["mirrored"]] for name, values in found.views.items()}
            if self._is_rescaled and photograph:
                views = self._views(photograph)
        else:
            photograph = Photograph.read(found, name=f"{self.source.path}/{image}")
            encoded = found if len(found) <= _LARGEST_FILE_KEPT else _shrunk(np.asarray(photograph))
            size, views = (photograph.size[0], photograph.size[1]), self._views(photograph)
        proposals = np.zeros((0, 4), np.float32)
        if self._proposal_file:
            proposals = self._proposal_file.boxes(image, *size)[: self._num_proposals]
        elif self._edge_boxes and photograph:
            proposals = self._edge_boxes(np.asarray(photograph), self._num_proposals)
        objects = self._objects.get(image, found.objects if isinstance(found, CaptionRecord) else None)
        return caption_records.serialize(CaptionRecord(self._images[image], encoded, size, views, proposals, objects))

    def _views(self, photograph: Photograph) -> dict[str, np.ndarray]:
        resized = resize_array(photograph.whole(self._config.input_size), self._config.input_size)
        views = tf.stack([resized, resized[:, ::-1]] if self.features["mirrored"] else [resized])
        return {name: values.numpy() for name, values in self._encode(views).items()}

    @functools.cached_property
    def _encode(self) -> Callable[[Tensor], dict[str, Tensor]]:
        encoder = ImageEncoder(self._config, self._backbone_dir)
        return tf.function(lambda views: encoder(views, xla=True, precision=self._precision), autograph=False)


def stores_mirrored(config: CaptionerConfig) -> bool:
    """Flips need the mirror image's features, unless every step runs the backbone anyway."""
    return bool(config.flip and not config.crop and not config.backbone_learning_rate)


def earlier_records(records: Path, config: CaptionerConfig) -> EarlierRecords[CaptionRecord]:
    """Their `map_scale` may be another. The maps are then made again, from the images that the records hold."""
    folder, wanted = RecordFolder.open(records, CAPTIONING), config.features()
    del wanted["map_scale"]
    folder.check_features({**wanted, **({"mirrored": True} if stores_mirrored(config) else {})})
    return EarlierRecords(folder, caption_records.parse)


def _shrunk(pixels: np.ndarray) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_SHRUNK_SIZE, _SHRUNK_SIZE))
    image.save(file, "JPEG", quality=92)
    return file.getvalue()
