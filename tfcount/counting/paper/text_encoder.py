"""The LSTM that reads a question or a caption."""

from typing import Any

import keras
import tensorflow as tf

from tfcount.counting.paper.config import QuestionConfig
from tfcount.layers.products import Product
from tfcount.text.vocabulary import END
from tfcount.types import Tensor


class TextEncoder(keras.layers.Layer):
    """Embeddings `(B, T, E)` and their word ids to the LSTM's state after the last word, `(B, lstm_units)`.

    It is Keras's LSTM, unrolled, with all that does not feed the next state taken out of the loop. In training the
    texts are packed: with the longest first, each step takes only those that still have a word. XLA needs fixed
    shapes, so there each step takes them all.
    """

    def __init__(self, config: QuestionConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lstm = keras.layers.LSTM(config.lstm_units, name="lstm")  # Only its weights are used.
        self.drop = keras.layers.Dropout(config.dropout, name="drop")

    def build(self, embeddings_shape: Any) -> None:
        self.lstm.build(embeddings_shape)

    def call(self, embeddings: Tensor, word_ids: Tensor, training: bool = False) -> Tensor:
        cell, steps, batch = self.lstm.cell, word_ids.shape[1], keras.ops.shape(word_ids)[0]
        lengths = tf.reduce_max(tf.where(word_ids != END, tf.range(1, steps + 1), 0), axis=1)
        by_step, places, rows = tf.transpose(embeddings, (1, 0, 2)), tf.range(batch), [batch] * steps
        if training and tf.__internal__.get_enclosing_xla_context() is None:
            order = tf.argsort(-lengths, stable=True)
            has_word = tf.range(steps)[:, None] < tf.gather(lengths, order)
            by_step = tf.gather_nd(tf.gather(by_step, order, axis=1), tf.where(has_word))
            places = tf.math.invert_permutation(order)
            rows = tf.unstack(tf.math.count_nonzero(has_word, axis=1, dtype=tf.int32), steps)

        projected = Product(cell.kernel)(tf.reshape(by_step, (-1, embeddings.shape[-1]))) + cell.bias
        first, *others = tf.split(projected, rows, num=steps)
        from_state = Product(cell.recurrent_kernel, uses=[(own,) for own in rows[1:]] if training else None)
        state, memory = _update(first, 0.0)
        states = [tf.zeros((1, cell.units), state.dtype), state]  # The first is for an empty text.
        for inputs, number in zip(others, rows[1:], strict=True):
            state, memory = _update(inputs + from_state(state[:number]), memory[:number])
            states.append(state)
        starts = tf.cumsum([0, 1, *rows[:-1]])
        last = tf.gather(tf.concat(states, axis=0), tf.where(lengths > 0, tf.gather(starts, lengths) + places, 0))
        return self.drop(last, training=training)


def _update(projected: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    let_in, keep, candidate, let_out = tf.split(projected, 4, axis=-1)
    memory = tf.sigmoid(keep) * memory + tf.sigmoid(let_in) * tf.tanh(candidate)
    return tf.sigmoid(let_out) * tf.tanh(memory), memory
