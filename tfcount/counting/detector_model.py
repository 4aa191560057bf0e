"""What the counters that ask OWL-ViT for a noun's patches have in common."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tfcount.backbones import owlvit
from tfcount.counting import common_subjects
from tfcount.counting.config import DetectorCounterConfig
from tfcount.counting.model import Counter
from tfcount.counting.region_sources import PatchMaker
from tfcount.counting.subject_encoder import SubjectEncoder
from tfcount.counting.top_regions import Patches, TopRegions
from tfcount.saving.stored_model import Pretrained
from tfcount.types import Tensor

_Config = TypeVar("_Config", bound=DetectorCounterConfig)


class DetectorCounter(Counter[_Config, Patches]):
    """Holds the backbone and the region stage.

    Args:
        with_backbone: False puts off loading the image tower, for a model that may only be given its features.
    """

    region_maker = PatchMaker

    def __init__(self, config: _Config, backbone_dir: Path | None, with_backbone: bool, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        files = self._files = owlvit.fetch(config, backbone_dir)
        self.pretrained, self.takes_photographs = Pretrained(), with_backbone
        if with_backbone:
            self._image_tower()
        self.region_stage = TopRegions(files, config.image_size, len(config.rival_classes))
        self.num_patches = owlvit.num_patches(files, config.image_size)
        self.feature_width = files.config["vision_config"]["hidden_size"]

    def subject_encoder(self) -> SubjectEncoder:
        if not hasattr(self.pretrained, "subject_encoder"):  # Loaded late, since `known_queries` often do without it
            with tf.init_scope():
                self.pretrained.subject_encoder = SubjectEncoder(self._files, self.config.prompts)
        return self.pretrained.subject_encoder

    def encode_subjects(self, subjects: Tensor) -> Tensor:
        return self.subject_encoder()(subjects)

    def known_queries(self) -> Mapping[str, np.ndarray]:
        return common_subjects.read(self.config)

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        return tf.cast(self._image_tower()(resized, xla=xla, precision=precision), tf.float16)

    def blank_features(self) -> Tensor:
        return tf.zeros((self.num_patches, self.feature_width), tf.float16)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Patches:
        return self.region_stage.describe_patches(features, boxes)

    def offered_regions(self, image: Patches, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        """These are the same for every such counter, since users' own heads are trained on them."""
        number = min(self.config.num_regions, self.num_patches)
        return self.region_stage(image, queries(), num_regions=number) if queries else image

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        self.check_unpadded(inputs[0])
        return super().call(inputs, training, for_loss)

    def check_unpadded(self, given: Any) -> None:
        if isinstance(given, Mapping) and "region_mask" in given:
            message = "Each patch's evidence compares it with all the others, so this counter takes no padding."
            tf.debugging.assert_equal(given["region_mask"], True, message)

    def set_up_region_stage(self) -> None:
        """Is for a new model. A stored model has the result among its weights."""
        self.region_stage.rivals.assign(self.encode_subjects(tf.constant(self.config.rival_classes))[:, 0])

    def _image_tower(self) -> owlvit.ImageTower:
        if not hasattr(self.pretrained, "image_tower"):
            with tf.init_scope():
                self.pretrained.image_tower = owlvit.ImageTower(self._files, self.config.image_size)
        return self.pretrained.image_tower
