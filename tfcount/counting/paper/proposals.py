"""Object proposals from OWL-ViT, in place of the bottom-up features that nobody can make for a new photograph."""

import functools
import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfcount.backbones import owlvit
from tfcount.backbones.detector import Detector
from tfcount.counting.data.region_sources import FILES, PatchMaker, RegionSource
from tfcount.counting.paper.config import QuestionConfig
from tfcount.errors import TfcountError
from tfcount.formats.examples import ImageRegions
from tfcount.formats.feature_files import FeatureFiles
from tfcount.layers import geometry
from tfcount.records import record_folder
from tfcount.records.record_folder import RecordFolder
from tfcount.types import Tensor

OWLVIT = "owlvit"  # With `FILES`, where a record folder's or a model's regions come from
_DEMOTION = 100.0  # More than the logits' range


def backbone(config: QuestionConfig, backbone_dir: Path | None, with_tower: bool = True) -> Detector:
    return Detector(owlvit.fetch(config, backbone_dir), config.image_size, ["a photo of a {}"], with_tower)


class TopProposals(keras.layers.Layer):
    """Turns patch features `(B, patches, D)` into the likeliest objects' features `(B, N, E + 1)` and boxes.

    OWL-ViT has no objectness score, so a patch is ranked by its best logit over a fixed list of classes. Duplicates
    within `proposal_overlap` are left in: telling them apart is the head's job.

    A proposal's features are its class embedding, at a mean square of 1, and that logit. The patch's own features
    would train worse: nearly all of their length is a mean that every patch shares.
    """

    def __init__(self, backbone: Detector, config: QuestionConfig) -> None:
        super().__init__(autocast=False, name="proposals")
        self.backbone, self.overlap, self.num_regions = backbone, config.proposal_overlap, config.num_regions
        if self.num_regions > (patches := backbone.num_patches):
            raise TfcountError(f"num_regions must be at most {patches} at this image_size, not {self.num_regions}.")
        self.queries = backbone.encode_once(config.proposal_classes)[:, 0]
        self.built = True

    def call(self, features: Tensor) -> tuple[Tensor, Tensor]:
        classes = self.backbone.describe(features)
        boxes = classes["boxes"]
        objectness = ops.max(owlvit.class_logits(classes, self.queries), axis=-1)
        described = ops.concatenate([classes["embeddings"] * self.queries.shape[-1] ** 0.5, objectness[..., None]], -1)
        ranked = objectness - _DEMOTION * repeats(boxes, objectness, self.overlap) if self.overlap < 1 else objectness
        _, best = ops.top_k(ops.where(geometry.areas(boxes) > 0, ranked, -1e9), self.num_regions)
        chosen = ops.cast(tf.gather(described, best, batch_dims=1), "float16")  # As in records, so both give one answer
        return ops.cast(chosen, "float32"), tf.gather(boxes, best, batch_dims=1)


def repeats(boxes: Tensor, scores: Tensor, overlap: float) -> Tensor:
    """1 for each box whose IoU with one of a higher score is above `overlap`, and otherwise 0.

    This is Fast NMS (Bolya et al. 2019), in which a repeat also suppresses others. It needs no loop.
    """
    is_beaten = (geometry.overlaps(boxes, boxes)[0] > overlap) & (scores[:, None, :] > scores[:, :, None])
    return ops.cast(ops.any(is_beaten, axis=-1), "float32")


class ProposalMaker(PatchMaker[QuestionConfig]):
    """Fills records with proposals: from feature files, or those that `TopProposals` chooses among patches."""

    made_by = "backbone/"

    def description(self) -> dict[str, Any]:
        return self._description(self.config.wanted_precision)

    def _description(self, precision: str) -> dict[str, Any]:
        width = int(self._files.config["projection_dim"]) + 1
        thinned = {"proposal_overlap": self.config.proposal_overlap} if self.config.proposal_overlap < 1 else {}
        return {**self._choices(), **thinned, "width": width, **record_folder.noting(precision)}

    def check(self, folder: RecordFolder, features: Mapping[str, Any]) -> None:
        if not (source := folder.features.get("regions")):
            raise TfcountError(
                f"{folder.path}: holds patches, but this model needs object proposals. Prepare it with its config. "
                f"With --features={folder.path}, that takes no photographs."
            )
        if source != FILES:
            folder.check_features(self._choices())
            if (stored := folder.features.get("proposal_overlap", 1.0)) != (wanted := self.config.proposal_overlap):
                raise TfcountError(
                    f"{folder.path}: its features were made with proposal_overlap={stored}, but {wanted} is needed. "
                    "Prepare it again with this config."
                )
        folder.check_features(features)

    def from_features(self, path: Path) -> RegionSource:
        if (path / record_folder.MANIFEST).exists() or record_folder.is_unfinished(path):
            return super().from_features(path)
        files = FeatureFiles(path)
        return RegionSource(files, {"regions": FILES, "width": files.width}, skipped=tuple(files.skipped))

    def description_from(self, folder: RecordFolder) -> dict[str, Any]:
        if "regions" in folder.features:
            return super().description_from(folder)
        super().check(folder, {})  # It holds patches, among which the proposals are still to be chosen.
        return self._description(record_folder.precision_of(folder.features))

    def refine(self, given: ImageRegions) -> ImageRegions:
        if given.boxes is not None:
            return given
        features, boxes = (values.numpy()[0] for values in self._proposals(given.features[None]))
        return ImageRegions(features.astype(np.float16), boxes, given.size)

    def _choices(self) -> dict[str, Any]:
        """Returns the values that decide what the proposals are. A record folder's fingerprint has this order."""
        config = self.config
        classes = f"crc32:{zlib.crc32(json.dumps(list(config.proposal_classes)).encode()):08x}"
        return {
            "regions": OWLVIT,
            **config.patch_features(),
            "num_regions": config.num_regions,
            "proposal_classes": classes,
        }

    @functools.cached_property
    def _proposals(self) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        return tf.function(
            TopProposals(backbone(self.config, self.backbone_dir, with_tower=False), self.config), autograph=False
        )
