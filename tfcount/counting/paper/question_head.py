"""The trained part of the counting paper's models: from word ids and object proposals to a count."""

from typing import Any

import keras
from keras import ops

from tfcount.counting.paper import count_layers
from tfcount.counting.paper.config import QuestionConfig
from tfcount.counting.paper.text_encoder import TextEncoder
from tfcount.layers import RegionScorer
from tfcount.types import HeadOutputs, Labels, Tensor


class QuestionHead(keras.layers.Layer):
    """The question encoder (Eq. 1), the scorer (Eq. 2) and the config's head, whose outputs it returns.

    A baseline gets only the parts that it uses.
    """

    def __init__(self, config: QuestionConfig, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self._config = config
        self.embed = self.encode_question = self.scorer = None
        if config.head != "guess1":
            self.embed = keras.layers.Embedding(vocabulary_size, config.embedding_units, name="embed")
            self.encode_question = TextEncoder(config, name="encode_question")
        if not config.is_blind:
            self.drop_features = keras.layers.Dropout(config.dropout, name="drop_features")
            self.scorer = RegionScorer(config.units, config.fusion, name="scorer")
        self.count = count_layers.make(config)

    def build(self, regions_shape: Any) -> None:
        """The layers inside build themselves in the first call."""

    def call(self, regions: Any, *, max_count: int | None = None, training: bool = False) -> HeadOutputs:
        """`regions` also has the question's `words`."""
        features, mask, word_ids = ops.cast(regions["features"], "float32"), regions["region_mask"], regions["words"]
        question = scores = None
        if self.embed and self.encode_question:
            question = self.encode_question(self.embed(word_ids), word_ids, training=training)
        if self.scorer:
            scores = self.scorer(self.drop_features(features, training=training), question, mask, training=training)
        limit = count_layers.limit_for(self.count, max_count)
        return self.count(scores, question, features, regions["boxes"], region_mask=mask, **limit)

    def compute_loss(self, outputs: HeadOutputs, boxes: Tensor, labels: Labels) -> dict[str, Tensor]:
        return {"loss": count_layers.count_loss(self.count, self._config, outputs, labels["count"])}
