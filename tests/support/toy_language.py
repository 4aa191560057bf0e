"""A language model that is a random table over whole prefixes, and our beam search on it."""

import numpy as np
import tensorflow as tf

from tfcount.captioning.beam_search import beam_search
from tfcount.text.vocabulary import UNKNOWN

SIZE, MAX_WORDS = 5, 3


def tables(seed, images=3):
    logits = 2 * np.random.default_rng(seed).normal(size=(images, SIZE**MAX_WORDS, SIZE))
    logits[..., UNKNOWN] += 3
    return tf.nn.log_softmax(logits.astype("f")).numpy()


@tf.function(input_signature=[tf.TensorSpec((None, None, SIZE)), tf.TensorSpec((), tf.int32), tf.TensorSpec(())])
def graph(table, width, penalty):
    return beam_search(
        lambda prefix: (tf.gather(table, prefix, batch_dims=1), prefix),
        lambda prefix, words, step: (prefix * SIZE + words) % SIZE**MAX_WORDS,
        tf.zeros((tf.shape(table)[0], width), tf.int32),
        MAX_WORDS,
        penalty,
    )


def search(table, width, penalty=0.0):
    best = graph(table, width, penalty)
    assert not np.any(best.token_ids.numpy() * (np.arange(MAX_WORDS) >= best.num_words.numpy()[:, None]))
    captions = [tuple(ids[:n].tolist()) for ids, n in zip(best.token_ids.numpy(), best.num_words.numpy(), strict=True)]
    return captions, best.log_probability.numpy()
