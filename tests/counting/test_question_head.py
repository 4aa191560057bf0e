import numpy as np
import pytest
import tensorflow as tf

from tests.support.layer_inputs import randomize
from tfcount import configuration
from tfcount.counting.paper.question_head import TextEncoder


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("word_ids", [[[3, 4, 5], [3, 0, 0], [0, 0, 0]], [[3], [0], [4]]])
def test_the_text_encoder_is_keras_s_masked_lstm(word_ids, training):
    encoder, word_ids = (
        TextEncoder(configuration.load("howmany_lstm", {"lstm_units": "3", "dropout": "0"})),
        np.array(word_ids),
    )
    embeddings, results = tf.random.stateless_normal((*word_ids.shape, 2), (0, 0)), []
    encoder.build(embeddings.shape)
    randomize(encoder, 0)
    for run in (
        lambda: encoder(embeddings, word_ids, training=training),
        lambda: encoder.lstm(embeddings, mask=word_ids != 0),
    ):
        with tf.GradientTape() as tape:
            tape.watch(embeddings)
            state = run()
            loss = tf.reduce_sum(tf.sin(state))
        sources = [embeddings, *(weight.value for weight in encoder.trainable_weights)]
        results.append([state, *tape.gradient(loss, sources, unconnected_gradients="zero")])
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
