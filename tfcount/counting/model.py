"""The base class of every counter: its stages, how they are chained, and training with Keras's `fit`."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from tfcount.counting import answers
from tfcount.counting.answers import Detailed
from tfcount.counting.config import CounterConfig
from tfcount.counting.region_sources import RegionMaker
from tfcount.images.resize import check_pixels, resize
from tfcount.losses import IRLCLoss
from tfcount.metrics import CountAccuracy, CountRMSE
from tfcount.saving.stored_model import StoredModel
from tfcount.text import subject
from tfcount.types import Assessed, HeadOutputs, ParsedQuestions, Regions, Tensor

NEEDS_REGIONS = "This model was trained on feature files, and cannot make its regions from a photograph."

_Config = TypeVar("_Config", bound=CounterConfig)
_Image = TypeVar("_Image", bound=Regions)


class Counter(StoredModel[_Config], Generic[_Config, _Image]):
    """A Keras model from photographs and questions to counts and boxes. It is made of stock TensorFlow ops only.

    Call it, `predict`, `fit` or `evaluate` with `(pixels, questions)`: upright uint8 RGB `(B, height, width, 3)`, and
    strings `(B,)`. What `LoadedCounter.regions` gives for a photograph can stand in for its pixels, and saves running
    the backbone. `fit` trains the head on counts `(B,)`, with the head's own loss.

    It returns a dict:
        count: int32 `(B,)`, or -1 where there is an error.
        boxes: `(B, max_count, 4)`, `[x0, y0, x1, y1]` in 0-1, in the order counted, padded with 0.
        scores: `(B, max_count)`, in 0-1, padded with 0.
        capped: bool `(B,)`.
        subject, ignored, error: strings `(B,)`.
        labels: strings `(B, max_count)`, padded with "". This and the next are from the shipped kind of counter alone.
        confidence, low, high: `(B,)`, as in a `CountResult`.
    """

    region_maker: ClassVar[type[RegionMaker[Any]]]  # What fills this kind's records
    stages_class: ClassVar[Any] = None  # A subclass of `Stages`, if this kind needs one
    feature_width: int
    takes_photographs: bool

    # The stages, which each kind of counter implements. A caller with several questions per image runs them itself.

    def parse(self, questions: Tensor) -> ParsedQuestions:
        raise NotImplementedError

    def encode_question(self, readings: Tensor) -> Tensor:
        """Turns each question's `reading` into the queries that `run_head` takes."""
        raise NotImplementedError

    def encode_image(self, resized: Tensor, xla: bool = False, precision: str = "float32") -> Tensor:
        """Turns resized pixels into features. They are float16, as in records, so that both give one answer."""
        raise NotImplementedError

    def describe(self, features: Tensor, boxes: Tensor | None = None) -> _Image:
        """Computes all that does not depend on the question. Features other than `encode_image`'s have `boxes`."""
        raise NotImplementedError

    def run_head(
        self, image: _Image, queries: Tensor, max_count: int | None = None, training: bool = False
    ) -> tuple[HeadOutputs, Tensor]:
        """Returns the head's outputs, and the boxes of the regions that it was given."""
        raise NotImplementedError

    def count_loss(self, outputs: HeadOutputs, boxes: Tensor, counts: Tensor) -> Tensor:
        """Returns each example's loss, `(B,)`, from what `run_head` gave and the true counts."""
        raise NotImplementedError

    # What a kind of counter may also change

    def answer_width(self, max_count: int | None = None) -> int:
        """Returns how many boxes an answer has room for."""
        return max_count or self.config.max_count

    def to_answer(self, outputs: HeadOutputs, boxes: Tensor, max_count: int | None = None) -> Detailed:
        return answers.from_head(outputs, boxes, self.answer_width(max_count), self.answer_width(max_count))

    def understand(self, question: str) -> Mapping[str, str]:
        """Parses one question. Raises `QuestionError` if it asks for no count."""
        return subject.parse_one(lambda questions: self.parse(tf.constant(questions)), question)

    def known_queries(self) -> Mapping[str, np.ndarray]:
        """Returns what `encode_subjects` would give for some subjects, where that was computed ahead of time."""
        return {}

    def encode_subjects(self, subjects: Tensor) -> Tensor:
        """Is for a kind whose readings say more than their subjects."""
        return self.encode_question(subjects)

    def answer_closely(
        self,
        reading: Tensor,
        whole: _Image,
        pixels: Tensor,
        encode_image: Callable[[Tensor], Tensor],
        zoom: Tensor,
        max_count: int | None = None,
    ) -> Assessed:
        """Answers one question about `pixels`, which `whole` describes. It is for a config that `looks_closer`."""
        raise NotImplementedError

    def blank_features(self) -> Tensor | None:
        """Returns features like one image's, if the later stages should be traced while the first image is encoded."""
        return None

    def offered_regions(self, image: _Image, queries: Callable[[], Tensor] | None) -> Mapping[str, Tensor]:
        """Returns the regions for `LoadedCounter.regions`. `queries` encodes its question, if it was given one."""
        return image

    # What all counters share

    def blank_answer(self, max_count: int | None = None) -> dict[str, Any]:
        return answers.blank(self.answer_width(max_count), self.config.looks_closer)

    def answer(self, image: _Image, queries: Tensor, max_count: int | None = None) -> Detailed:
        return self.to_answer(*self.run_head(image, queries, max_count), max_count)

    def call(self, inputs: tuple[Any, Tensor], training: bool = False, for_loss: bool = False) -> Mapping[str, Any]:
        given, questions = inputs
        if isinstance(given, Mapping):
            image = self.describe(given["features"], given["boxes"])
            image["region_mask"] = given.get("region_mask", image["region_mask"])
        else:
            check_pixels(given)
            image = self.describe(self.encode_image(resize(given, self.config.image_size)))
        parts = self.parse(questions)
        outputs, boxes = self.run_head(image, self.encode_question(parts["reading"]), training=bool(training))
        answer = answers.with_errors(parts, self.to_answer(outputs, boxes), answers.blank(self.answer_width()))
        return {**answer, "head_outputs": outputs, "region_boxes": boxes} if training or for_loss else answer

    def input_specs(self) -> list[Any]:
        pixels = tf.TensorSpec((None, None, None, 3), tf.uint8, "pixels")
        regions = Regions(
            features=tf.TensorSpec((None, None, self.feature_width), tf.float32, "features"),
            boxes=tf.TensorSpec((None, None, 4), tf.float32, "boxes"),
            region_mask=tf.TensorSpec((None, None), tf.bool, "region_mask"),
        )
        return [(pixels if self.takes_photographs else regions, tf.TensorSpec((None,), tf.string, "questions"))]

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

    def compute_loss(
        self, x: Any = None, y: Tensor = None, y_pred: Any = None, sample_weight: Tensor = None, training: bool = True
    ) -> Tensor:
        outputs, counts = y_pred["head_outputs"], tf.reshape(tf.cast(y, tf.int32), (-1,))
        if self.loss is None:
            losses = self.count_loss(outputs, y_pred["region_boxes"], counts)
        elif isinstance(self.loss, IRLCLoss) and "rollouts" in outputs:
            losses = self.loss.call(tf.cast(tf.minimum(counts, self.config.max_count), "float32"), outputs["rollouts"])
        else:
            raise ValueError("A count has no gradient, so a counter brings its own loss. Compile it without one.")
        return tf.nn.compute_average_loss(tf.where(y_pred["error"] == "", losses, 0.0), sample_weight)

    def compute_metrics(self, x: Any, y: Tensor, y_pred: Any, sample_weight: Tensor = None) -> dict[str, Tensor]:
        true, counted = (tf.reshape(tf.cast(values, tf.float32), (-1, 1)) for values in (y, y_pred["count"]))
        return super().compute_metrics(x, true, counted, sample_weight)

    def test_step(self, data: Any) -> dict[str, Tensor]:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        y_pred = self(x, for_loss=True)
        loss = self.compute_loss(x, y, y_pred, sample_weight) * self.distribute_strategy.num_replicas_in_sync
        next(metric for metric in self.metrics if metric.name == "loss").update_state(loss, tf.shape(y)[0])
        return self.compute_metrics(x, y, y_pred, sample_weight)
