"""The trained part of the counting paper's models: from word ids and object proposals to a count."""

from typing import Any

import keras
from keras import ops

from tfcount._types import Tensor
from tfcount.configuration import Config
from tfcount.layers import RegionScorer
from tfcount.models import heads
from tfcount.text.vocabulary import END


class TextEncoder(keras.layers.Layer):
    """Embeddings `(B, T, E)` and their word ids to the LSTM's state after the last word, `(B, lstm_units)`."""

    def __init__(self, config: Config, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Unrolled and without cuDNN, so that XLA can differentiate it and a server without a GPU can run it.
        self.lstm = keras.layers.LSTM(config.lstm_units, unroll=True, use_cudnn=False, name="lstm")
        self.drop = keras.layers.Dropout(config.dropout, name="drop")

    def build(self, embeddings_shape: Any) -> None:
        self.lstm.build(embeddings_shape)

    def call(self, embeddings: Tensor, word_ids: Tensor, training: bool = False) -> Tensor:
        return self.drop(self.lstm(embeddings, mask=word_ids != END), training=training)


class ProposalHead(keras.layers.Layer):
    """The question encoder (Eq. 1), the scorer (Eq. 2) and the config's head, whose outputs it returns.

    `regions` has `features (B, N, D)`, `boxes (B, N, 4)` and `region_mask (B, N)`. A baseline gets only the parts
    that it uses.
    """

    def __init__(self, config: Config, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.embed = self.encode_question = self.scorer = None
        if config.head != "guess1":
            self.embed = keras.layers.Embedding(vocabulary_size, config.embedding_units, name="embed")
            self.encode_question = TextEncoder(config, name="encode_question")
        if config.head not in heads.BLIND:
            self.drop_features = keras.layers.Dropout(config.dropout, name="drop_features")
            self.scorer = RegionScorer(config.units, config.fusion, name="scorer")
        self.count = heads.make(config)

    def build(self, regions_shape: Any) -> None:
        """The layers inside build themselves in the first call."""

    def call(
        self, regions: dict[str, Tensor], word_ids: Tensor, *, max_count: int | None = None, training: bool = False
    ) -> dict[str, Tensor]:
        features, mask = ops.cast(regions["features"], "float32"), regions["region_mask"]
        question = scores = None
        if self.embed and self.encode_question:
            question = self.encode_question(self.embed(word_ids), word_ids, training=training)
        if self.scorer:
            scores = self.scorer(self.drop_features(features, training=training), question, mask)
        limit = {"max_count": max_count} if max_count and heads.takes_limit(self.count) else {}
        return self.count(scores, question, features, regions["boxes"], region_mask=mask, **limit)
