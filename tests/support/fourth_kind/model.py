import keras
import numpy as np
import tensorflow as tf

from tfcount.counting.model import Counter
from tfcount.counting.region_sources import RegionMaker
from tfcount.images.resize import resize
from tfcount.io.weights import named_weights
from tfcount.layers import SoftCount
from tfcount.text import subject


def cell_colours(resized, cells):
    return tf.cast(tf.reshape(tf.image.resize(resized, (cells, cells), "area"), (-1, cells**2, 3)) / 32 - 4, tf.float16)


class CellMaker(RegionMaker):
    def description(self):
        return {"cells": self.config.cells}

    def encode(self, pixels):
        return cell_colours(resize(pixels[None], self.config.image_size), self.config.cells).numpy()[0]


@keras.saving.register_keras_serializable(package="tests")
class CellCounter(Counter):
    region_maker, feature_width, takes_photographs = CellMaker, 3, True

    def __init__(self, config, backbone_dir=None, with_backbone=True, **kwargs):
        super().__init__(config, **kwargs)
        self.head = SoftCount(config.max_count, name="head")
        self.head.build((None, None, 3))
        self.built = True

    def parse(self, questions):
        return subject.parse(questions)

    def encode_question(self, readings):
        return tf.zeros(tf.shape(readings))

    def encode_image(self, resized, xla=False, precision="float32"):
        return cell_colours(resized, self.config.cells)

    def describe(self, features, boxes=None):
        side, features = self.config.cells, tf.cast(features, tf.float32)
        grid = np.array([(x, y, x + 1, y + 1) for y in range(side) for x in range(side)], "f") / side
        boxes = grid + 0 * features[..., :1] if boxes is None else boxes
        return {"features": features, "boxes": boxes, "region_mask": tf.ones(tf.shape(boxes)[:2], tf.bool)}

    def run_head(self, image, queries, max_count=None, training=False):
        return self.head(image["features"], max_count=max_count), image["boxes"]

    def count_loss(self, outputs, boxes, counts):
        return self.head.count_loss(outputs, counts)

    def stored_weights(self):
        return named_weights(self.head)
