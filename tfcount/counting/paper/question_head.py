"""The trained part of the counting paper's models: from word ids and object proposals to a count."""

from typing import Any

import keras
from keras import ops

from tfcount.counting.paper import count_layers
from tfcount.counting.paper.config import QuestionConfig
from tfcount.layers import RegionScorer
from tfcount.layers.products import Product
from tfcount.text.vocabulary import END
from tfcount.types import HeadOutputs, Labels, Tensor


class TextEncoder(keras.layers.Layer):
    """Embeddings `(B, T, E)` and their word ids to the LSTM's state after the last word, `(B, lstm_units)`."""

    def __init__(self, config: QuestionConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lstm = keras.layers.LSTM(config.lstm_units, name="lstm")  # Only its weights are used.
        self.drop = keras.layers.Dropout(config.dropout, name="drop")

    def build(self, embeddings_shape: Any) -> None:
        self.lstm.build(embeddings_shape)

    def call(self, embeddings: Tensor, word_ids: Tensor, training: bool = False) -> Tensor:
        """Keras's LSTM, unrolled for XLA, with all that does not feed the next state taken out of the loop."""
        cell, by_position = self.lstm.cell, ops.swapaxes(embeddings, 0, 1)
        first, *others = ops.unstack(Product(cell.kernel)(by_position) + cell.bias)
        uses = (len(others), ops.shape(word_ids)[0]) if training and others else None
        from_state, (state, memory) = Product(cell.recurrent_kernel, uses=uses), _lstm_update(first, 0.0)
        is_word = ops.unstack(word_ids[..., None] != END, axis=1)
        last = ops.where(is_word[0], state, 0.0)
        for projected, is_real in zip(others, is_word[1:], strict=True):
            state, memory = _lstm_update(projected + from_state(state), memory)
            last = ops.where(is_real, state, last)
        return self.drop(last, training=training)


def _lstm_update(projected: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    let_in, keep, candidate, let_out = ops.split(projected, 4, axis=-1)
    memory = ops.sigmoid(keep) * memory + ops.sigmoid(let_in) * ops.tanh(candidate)
    return ops.sigmoid(let_out) * ops.tanh(memory), memory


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
