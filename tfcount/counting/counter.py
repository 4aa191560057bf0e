"""What both counters share: the backbone, the stages that callers chain, and training with Keras's `fit`."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import keras
import numpy as np
import tensorflow as tf

from tfcount.backbones import common_subjects
from tfcount.backbones.detector import Detector
from tfcount.counting import detections, readers
from tfcount.counting.config import CounterConfig
from tfcount.counting.data.region_sources import PatchMaker
from tfcount.images.graph_photograph import GraphPhotograph
from tfcount.images.resize import check_pixels, resize
from tfcount.metrics import CountAccuracy, CountRMSE
from tfcount.saving.stored_model import StoredModel
from tfcount.types import Detections, Labels, ParsedQuestions, Regions, Tensor

NEEDS_REGIONS = "This model was trained on feature files, and cannot make its regions from a photograph."

_Config = TypeVar("_Config", bound=CounterConfig)
# Takes a backbone's function of a batch, and its images' side. Returns the graph that is to run it.
Compiler = Callable[[Callable[..., Any], int], Callable[[Tensor], Any]]


class Drawn(NamedTuple):
    """`Guides` for a graph, in pixels."""

    boxes: Tensor  # (E, 4)
    signs: Tensor  # (E,): 1 for an example, and -1 for a counter-example
    zone: Tensor  # (corners, 2)
    source: GraphPhotograph  # The photograph that the boxes are in
    is_own: Tensor  # bool: it is the one to count in.

    @classmethod
    def nothing(cls, photograph: GraphPhotograph) -> "Drawn":
        return cls(tf.zeros((0, 4)), tf.zeros(0), tf.zeros((0, 2)), photograph, tf.constant(True))


class Counter(StoredModel[_Config]):
    """A Keras model from photographs and questions to counts and boxes. It is made of stock TensorFlow ops only.

    Call it, `predict`, `fit` or `evaluate` with `(pixels, questions)`: upright uint8 RGB `(B, height, width, 3)`, and
    strings `(B,)`. What `LoadedCounter.regions` gives for a photograph can stand in for its pixels, and saves running
    the backbone. `fit` minimises the loss that `train` does. Its labels are counts `(B,)`, or a dict with "count"
    and "boxes" `(B, M, 4)` in 0-1, padded with 0. A row without a box for each object teaches its count alone.

    It returns a dict:
        count: int32 `(B,)`, or -1 where there is an error.
        boxes: `(B, max_count, 4)`, `[x0, y0, x1, y1]` in 0-1, in the order counted, padded with 0.
        scores: `(B, max_count)`, in 0-1, padded with 0.
        capped: bool `(B,)`.
        subject, ignored, error: strings `(B,)`.
        labels: strings `(B, max_count)`, padded with "". This and the next are from a `TiledCounter` alone.
        confidence, low, high: `(B,)`, as in a `CountResult`.

    Attributes:
        backbone: OWL-ViT, as a layer that is frozen until you set its `trainable`. None if the model needs none.
        head: The layer that `train` trains.
    """

    stages_class: ClassVar[Any] = None  # A subclass of `Stages`, if this counter needs one
    backbone: Detector
    head: keras.layers.Layer
    feature_width: int
    takes_photographs: bool

    @staticmethod
    def region_maker(config: Any, backbone_dir: Any = None) -> PatchMaker[Any]:
        """Returns what fills this counter's records."""
        return PatchMaker(config, backbone_dir)

    # The stages. A caller with several questions for each image runs them itself.

    def parse(self, questions: Tensor) -> ParsedQuestions:
        return readers.parse(self.config, questions)

    def encode_question(self, readings: Tensor) -> Any:
        """Turns each question's `reading` into the queries that the head takes."""
        raise NotImplementedError

    def encode_subjects(self, subjects: Tensor) -> Tensor:
        return self.backbone.text_encoder()(subjects)

    def known_queries(self) -> Mapping[str, np.ndarray]:
        """Returns what `encode_subjects` would give for some subjects, where that was computed ahead of time."""
        return common_subjects.read(self.config) if self.config.needs_subject else {}

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        """Turns resized pixels into features. They are float16, as in records, so that both give one answer."""
        return tf.cast(self.backbone.encode(resized, xla, precision), tf.float16)

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> Any:
        """Computes all that does not depend on the question. Features other than `encode_image`'s have `boxes`."""
        raise NotImplementedError

    def offered_regions(self, image: Any, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        """Returns the regions for `LoadedCounter.regions`. `queries` encodes its question, if it was given one."""
        raise NotImplementedError

    def answer_one(
        self,
        reading: Tensor,
        whole: Any,
        photograph: GraphPhotograph,
        zoom: Tensor,
        compiled: Compiler,
        max_count: int | None = None,
        drawn: Drawn | None = None,
    ) -> Detections:
        """Answers one question about a photograph, which `whole` describes. The result has `blank_answer`'s shapes."""
        raise NotImplementedError

    def answer_graph(self, answer: Callable[..., Detections], inputs: Any = None) -> Callable[..., Detections]:
        """Returns a function around `answer_one` as a graph."""
        return tf.function(answer, inputs, autograph=False)

    def answer_width(self, max_count: int | None = None) -> int:
        """Returns how many boxes an answer has room for."""
        raise NotImplementedError

    def head_losses(self, outputs: Any, labels: Labels) -> dict[str, Tensor]:
        """Returns each example's "loss" and its parts, `(B,)`, for both `fit` and `train`."""
        raise NotImplementedError

    def blank_features(self) -> Tensor:
        return tf.zeros((self.backbone.num_patches, self.backbone.feature_width), tf.float16)

    def blank_answer(self, max_count: int | None = None) -> dict[str, Any]:
        return detections.blank(self.answer_width(max_count), self.config.is_tiled)

    def describe_input(self, given: Any) -> Any:
        """Describes a batch of pixels or of regions, each as one image."""
        if not isinstance(given, Mapping):
            check_pixels(given)
            resized = resize(given, self.config.image_size)
            is_tuned = self.backbone and self.backbone.trainable_weights  # Small gradients would vanish in float16.
            return self.describe(self.backbone.encode(resized) if is_tuned else self.encode_image(resized))
        self.check_unpadded(given)
        image = self.describe(given["features"], given.get("boxes"))
        return {**image, "region_mask": given.get("region_mask", image["region_mask"])}

    def check_unpadded(self, given: Mapping[str, Tensor]) -> None:
        if self.config.needs_subject and "region_mask" in given:
            message = "Each patch's features compare it with all the others, so this counter takes no padding."
            tf.debugging.assert_equal(given["region_mask"], True, message)

    # Keras's methods

    def input_specs(self) -> list[Any]:
        pixels = tf.TensorSpec((None, None, None, 3), tf.uint8, "pixels")
        regions = Regions(
            features=tf.TensorSpec((None, None, self.feature_width), tf.float32, "features"),
            boxes=tf.TensorSpec((None, None, 4), tf.float32, "boxes"),
            region_mask=tf.TensorSpec((None, None), tf.bool, "region_mask"),
        )
        return [(pixels if self.takes_photographs else regions, tf.TensorSpec((None,), tf.string, "questions"))]

    def backbone_weights(self, names: Collection[str] | None = None) -> dict[str, keras.Variable]:
        return self.backbone.tuned_weights(names) if self.backbone else {}

    def compile(self, optimizer: Any = "adam", loss: Any = None, *, metrics: Any = None, **kwargs: Any) -> None:
        """Sets up `fit`. It needs no loss. Metrics get the counts, and are "accuracy" and "rmse" by default."""
        own = {"accuracy": CountAccuracy, "acc": CountAccuracy, "rmse": CountRMSE}
        for name, chosen in {"metrics": ["accuracy", "rmse"] if metrics is None else metrics, **kwargs}.items():
            if name.endswith("metrics") and chosen:
                kwargs[name] = [own[m](name=m) if isinstance(m, str) and m in own else m for m in chosen]
        super().compile(optimizer, loss, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().fit(*args, **kwargs)
        finally:
            if self.backbone and self.backbone.trainable_weights:
                self.backbone.note_change()

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Tensor = None, training: bool = True
    ) -> Tensor:
        losses = self.example_losses(y_pred["head_outputs"], detections.labels_of(y))
        return tf.nn.compute_average_loss(tf.where(y_pred["error"] == "", losses, 0.0), sample_weight)

    def example_losses(self, outputs: Any, labels: Labels) -> Tensor:
        if self.loss is not None:
            raise ValueError("A count has no gradient, so a counter brings its own loss. Compile it without one.")
        return self.head_losses(outputs, labels)["loss"]

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Tensor = None) -> dict[str, Tensor]:
        pair = (detections.labels_of(y)["count"], y_pred["count"])
        return super().compute_metrics(x, *(tf.cast(own, tf.float32)[:, None] for own in pair), sample_weight)

    def test_step(self, data: Any) -> dict[str, Tensor]:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        y_pred = self(x, for_loss=True)
        loss = self.compute_loss(x, y, y_pred, sample_weight) * self.distribute_strategy.num_replicas_in_sync
        next(metric for metric in self.metrics if metric.name == "loss").update_state(loss, tf.size(y_pred["count"]))
        return self.compute_metrics(x, y, y_pred, sample_weight)
