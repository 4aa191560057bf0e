import numpy as np
import pytest
import tensorflow as tf

from tests.support.layer_inputs import randomize
from tfcount import configuration
from tfcount.counting.paper.text_encoder import TextEncoder


@pytest.mark.parametrize(("training", "xla"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("word_ids", [[[3, 0, 0, 0], [0] * 4, [3, 4, 5, 0], [4, 3, 0, 0]], [[3], [0], [4]], [[0, 0]]])
def test_the_text_encoder_is_keras_s_masked_lstm(word_ids, training, xla):
    encoder, word_ids = (
        TextEncoder(configuration.load("howmany_lstm", {"lstm_units": "3", "dropout": "0"})),
        np.array(word_ids),
    )
    embeddings, results = tf.random.stateless_normal((*word_ids.shape, 2), (0, 0)), []
    encoder.build(embeddings.shape)
    randomize(encoder, 0)
    encode = tf.function(lambda own: encoder(own, word_ids, training=training), autograph=False, jit_compile=xla)
    for run in (
        lambda: encode(embeddings),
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
