"""The NumPy draws by which releases up to 5fe8656 chose a step's examples, in place of today's.

With the same batches, a resumed run must reach the weights that the release did.
"""

import numpy as np
import tensorflow as tf

from tfcount.captioning import augment, caption_batches
from tfcount.counting.paper import question_batches
from tfcount.training import batching


def _in_graph(function, inputs, dtype, shape):
    return tf.ensure_shape(tf.numpy_function(function, inputs, dtype), shape)


def _shuffled(seed, step, size, total):
    def rows(step):
        epochs, places = np.divmod(step * size + np.arange(size), total)
        return np.int64(
            [np.random.default_rng([seed, e, 2]).permutation(total)[p] for e, p in zip(epochs, places, strict=True)]
        )

    return _in_graph(rows, [step], tf.int64, (size,))


def _ranks(random, number, width):
    """Draws whose order is that of `random.permutation(number)`."""
    return np.pad(np.argsort(random.permutation(number)) / width, (0, width - number))


def use(monkeypatch):
    feeds = []
    for owner in (caption_batches.CaptionBatches, question_batches.Batches):

        def noting(feed, *arguments, shuffled=owner.shuffled):
            feeds.append(feed)
            return shuffled(feed, *arguments)

        monkeypatch.setattr(owner, "shuffled", noting)

    def uniforms(seed, step, *shape):
        if len(shape) == 1:
            return _in_graph(lambda step: np.random.default_rng([seed, step]).random(shape), [step], tf.float64, shape)
        feed, (size, width) = feeds[-1], shape
        rows = _shuffled(seed, step, size, feed._total)

        def of_captioner(step, numbers):
            randoms = [np.random.default_rng([seed, step * size + row, 3]) for row in range(size)]
            pairs = zip(randoms, numbers, strict=True)
            return np.array([[*r.random(augment.DRAWS), *_ranks(r, n, width - augment.DRAWS)] for r, n in pairs])

        def of_grounding(step, images, numbers):
            random, draws = np.random.default_rng([seed, step, 3]), np.zeros(shape)
            described = list({image: row for row, image in enumerate(images) if numbers[row]}.values())
            for turn, row in enumerate(random.permutation(described)):
                draws[row] = turn / size, *_ranks(random, numbers[row], width - 1)
            return draws

        if isinstance(feed, caption_batches.CaptionBatches):
            return _in_graph(of_captioner, [step, tf.gather(feed._numbers, rows)], tf.float64, shape)
        images = tf.gather(feed._images, rows)
        return _in_graph(of_grounding, [step, images, tf.gather(feed._num_captions, images)], tf.float64, shape)

    monkeypatch.setattr(batching, "shuffled", _shuffled)
    monkeypatch.setattr(batching, "uniforms", uniforms)
