"""The shipped head: region features that hold for any noun, greedy picks, and a classifier of their number."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones.detector import Detector, Patches
from tfcount.counting.tiled import queries, tiling
from tfcount.counting.tiled.evidence_v1 import calibration, pick_losses, region_features, stop_rule
from tfcount.counting.tiled.evidence_v1.config import EvidenceConfig
from tfcount.counting.tiled.evidence_v1.network import EvidenceNetwork
from tfcount.counting.tiled.queries import Query
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE, TileHead
from tfcount.counting.top_regions import ComparedPatches, TopRegions, at_most
from tfcount.io.weights import named_weights
from tfcount.text import qualifier_words
from tfcount.types import Detections, Labels, Tensor

_COLOURED_THINGS = "car shirt cup umbrella chair bus flower bird ball hat dog box".split()


class EvidenceHead(TileHead[EvidenceConfig]):
    """`colours` is what each colour's name adds to a query.

    `calibration` is `stop_rule.decide`'s temperature and mass, which training fits.
    """

    takes_batches = True

    def __init__(self, config: EvidenceConfig, backbone: Detector) -> None:
        super().__init__(config, backbone, name="evidence_v1")
        width = backbone.query_width
        self.region_stage = TopRegions(len(config.rival_classes), width)
        self.colours = self.add_weight((queries.NUM_COLOURS, width), "zeros", trainable=False, name="colours")
        self.calibration = self.add_weight((2,), "ones", trainable=False, name="calibration")
        self.calibration.assign([1.0, stop_rule.MASS])
        self.network = EvidenceNetwork(config, backbone.feature_width, width, name="head")
        self.network.build()
        self.built = True

    def set_up(self, backbone: Detector) -> None:
        self.region_stage.set_up(backbone, self.config.rival_classes)
        names = [f"{colour} {thing}" for colour in qualifier_words.COLOURS for thing in _COLOURED_THINGS]
        encoded = backbone.text_encoder()(tf.constant(names))[:, 0]
        by_colour = np.reshape(encoded, (queries.NUM_COLOURS, len(_COLOURED_THINGS), -1))
        self.colours.assign(by_colour.mean(axis=1) - by_colour.mean(axis=(0, 1)))

    def trained_layer(self) -> keras.layers.Layer:
        return self.network

    def stored_weights(self) -> dict[str, keras.Variable]:
        fixed = {"region_stage/rivals": self.region_stage.negatives, "region_stage/colours": self.colours}
        return {**fixed, "calibration": self.calibration, **named_weights(self.network)}

    def describe(self, patches: Patches) -> ComparedPatches:
        return self.region_stage.describe(patches)

    def select(self, patches: ComparedPatches, query: Query, number: Tensor) -> region_features.TileRegions:
        return region_features.select(patches, query, self.region_stage.negatives.value, self.colours.value, number)

    def subject_regions(self, patches: ComparedPatches, queries: Tensor) -> Any:
        return self.region_stage(patches, queries, num_regions=at_most(self.config.num_regions, patches))

    def call(self, regions: Any, query: Query, window: Tensor, training: bool = False) -> Any:
        is_placed = queries.are_placed(query, tiling.in_photograph(regions["boxes"], window))
        picks = self.network(regions, regions["features"], query, is_placed, training=training)
        return {**picks, "mismatch": regions["mismatch"]}

    def decode(self, outputs: Any, window: Tensor) -> Detections:
        """Only the whole photograph can show that the noun is a wrong name. A tile may just lack the thing."""
        is_whole = tf.reduce_all(tf.reshape(window, (-1, 4)) == WHOLE_IMAGE, axis=1)
        mismatch = tf.where(is_whole, outputs["mismatch"], 0.0)
        count_logits = stop_rule.gate_high_counts(outputs["count_logits"], mismatch)
        temperature, mass = tf.unstack(self.calibration.value)
        return stop_rule.decide(count_logits, outputs["margins"], temperature, mass, self.config.zero_weight) | {
            "boxes": outputs["boxes"],
            "scores": tf.sigmoid(outputs["margins"]),
            "presence": outputs["presence"],
            "crowding": tf.where(mismatch > 0.5, 0.0, tf.math.expm1(outputs["crowding"])),
        }

    def compute_loss(self, outputs: Any, labels: Labels, query: Query) -> dict[str, Tensor]:
        """The count's negative log-likelihood, and where the objects are located a logistic loss on each pick."""
        counts, objects, is_located = labels["count"], labels["objects"], labels["is_located"]
        box_loss = tf.where(is_located, pick_losses.box_loss(outputs, objects, counts, self.config.pick_weight), 0.0)
        shown = tf.where(is_located, pick_losses.shown_count(outputs, objects, counts), counts)
        count_loss = pick_losses.count_loss(outputs, counts, shown, queries.is_qualified(query), self.config)
        return {"loss": count_loss + self.config.box_weight * box_loss, "count_loss": count_loss, "box_loss": box_loss}

    def calibrate(self, outputs: Any, counts: np.ndarray) -> dict[str, float]:
        logits = stop_rule.gate_high_counts(outputs["count_logits"], outputs["mismatch"]).numpy()
        counted = self.answer(outputs)["count"].numpy()
        self.calibration.assign(calibration.fit(logits, outputs["margins"], counts, counted))
        return {"log_loss_counts": float(-np.maximum(logits[np.arange(len(counts)), counts], -10).mean())}
