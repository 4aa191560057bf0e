import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.layer_inputs import randomize, to_numpy
from tfcount.layers import AreasOfAttention, joint_softmax
from tfcount.layers.products import Product

VARIANTS = list(itertools.product([False, True], [False, True], ["none", "conditional", "marginal"]))


def inputs(seed=0, batch=2, regions=5):
    random = np.random.default_rng(seed)
    features, code = (random.normal(size=shape).astype("f") for shape in [(batch, regions, 3), (batch, 6)])
    return random.integers(7, size=(batch, 4), dtype=np.int32), features, code


def built(*variant, seed=0, **kwargs):
    layer = AreasOfAttention(7, 4, *variant, **kwargs)
    layer(*inputs())
    randomize(layer, seed, scale=0.7)
    return layer


def literal(layer, token_ids, features, code):
    """Eq. 1-5 for one caption, with the whole table of words by regions, in float64."""
    w = {weight.path.split("/", 1)[1]: tf.cast(weight.value, tf.float64) for weight in layer.weights}
    words, regions, units = w["embeddings"], tf.cast(features, tf.float64), layer.units
    state = tf.tanh(tf.cast(code, tf.float64)[None] @ w["to_state/kernel"] + w["to_state/bias"])
    outputs = {"word_log_probs": [], "attention": [], "word_attention": []}
    for token in token_ids:
        scores = words @ tf.transpose(state @ w["theta_wh"] + w["theta_w"]) + tf.zeros(len(features), tf.float64)
        if "theta_wr" in w:
            scores += words @ tf.transpose(regions @ w["theta_wr"])
        if "theta_rh" in w:
            scores += state @ tf.transpose(regions @ w["theta_rh"]) / units**0.5
        if "theta_r" in w:
            scores += tf.transpose(regions @ w["theta_r"])
        joint = tf.exp(scores) / tf.reduce_sum(tf.exp(scores))
        marginal, conditional = tf.reduce_sum(joint, axis=0), joint[token] / tf.reduce_sum(joint[token])
        for name, value in zip(outputs, (tf.math.log(tf.reduce_sum(joint, 1)), marginal, conditional), strict=True):
            outputs[name].append(value)
        x = words[token][None] * units**0.5
        if layer.feedback != "none":
            x = tf.concat([x, (marginal if layer.feedback == "marginal" else conditional)[None] @ regions], 1)
        from_input = x @ w["gru/input_kernel"] + w["gru/bias"]
        z, r = tf.split(tf.sigmoid(from_input[:, : 2 * units] + state @ w["gru/gate_kernel"]), 2, axis=1)
        state = (1 - z) * state + z * tf.tanh(from_input[:, 2 * units :] + (r * state) @ w["gru/candidate_kernel"])
    return {name: tf.stack(values) for name, values in outputs.items()}


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("training", [False, True])
def test_values_and_gradients_are_those_of_the_literal_joint_softmax(variant, training):
    layer, (token_ids, features, code) = built(*variant), inputs()
    features, results = tf.Variable(features), []
    for run in (
        lambda: {name: value[1] for name, value in layer(token_ids, features[:], code, training=training).items()},
        lambda: literal(layer, token_ids[1], features[1], code[1]),
    ):
        with tf.GradientTape() as tape:
            outputs = [tf.cast(value, tf.float32) for value in keras.tree.flatten(run())]
            loss = sum(tf.reduce_sum(v * np.random.default_rng(1).normal(size=v.shape)) for v in outputs)
        gradients = tape.gradient(loss, [features, *(w.value for w in layer.weights)], unconnected_gradients="zero")
        results.append([*outputs, *map(tf.convert_to_tensor, gradients)])
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4, rtol=1e-3)


def marginals(a, b, c):
    best, factors = joint_softmax.pair_factors(tf.constant(0.0) + c, np.ones(c.shape[:2], bool))
    words = joint_softmax.word_log_probs(a + best, b, Product(factors))
    return words, joint_softmax.attention(a + best, b, Product(factors, transposed=True))


def test_marginals_by_hand():
    # The joint table, words by regions, is [[1, 6], [2, 4]] / 13.
    a, b, c = np.log([[[1, 2]]], dtype="f"), np.log([[[1, 2]]], dtype="f"), np.log([[[1, 1], [3, 1]]], dtype="f")
    words, regions = marginals(a, b, c)
    np.testing.assert_allclose([np.exp(words)[0, 0], regions[0, 0]], np.array([[7, 6], [3, 10]]) / 13, rtol=1e-5)


def factored_and_literal(seed, scales):
    random = np.random.default_rng(seed)
    a, b, c = (
        tf.constant(s * random.uniform(-1, 1, n), "float32") for s, n in zip(scales, [9, 6, (6, 9)], strict=True)
    )
    with tf.GradientTape() as tape:
        tape.watch([a, b, c])
        words, regions = marginals(a, b[None, None], c[None])
        loss = words[0, 0, 0] + regions[0, 0, 0]
    scores = a.numpy().astype(float) + b.numpy()[:, None] + c.numpy()
    scores -= np.logaddexp.reduce(scores, axis=None)
    expected = np.logaddexp.reduce(scores, axis=0), np.exp(scores).sum(axis=1)
    return (words[0, 0], regions[0, 0]), expected, tape.gradient(loss, [a, b, c])


@given(st.integers(0, 10**6), st.sampled_from([(1000, 1, 1), (1, 1000, 25), (1, 25, 1000), (1000, 30, 1000)]))
def test_extreme_scores_give_the_literal_values(seed, scales):
    ours, expected, _ = factored_and_literal(seed, scales)
    for values, truth in zip(ours, expected, strict=True):
        np.testing.assert_allclose(values, truth, atol=1e-3)


@given(st.integers(0, 10**6))
def test_past_the_range_of_float32_it_is_still_a_distribution(seed):
    (words, regions), _, gradients = factored_and_literal(seed, (1e4, 1e4, 1e4))
    np.testing.assert_allclose([np.exp(words).sum(), np.sum(regions)], 1, atol=1e-3)
    assert all(np.isfinite(values).all() for values in (words, *gradients))


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(VARIANTS))
def test_padding_and_the_order_of_regions_change_nothing(seed, variant):
    layer, (token_ids, features, code) = built(*variant, seed=seed), inputs(seed)
    order = np.random.default_rng(seed).permutation(7)
    padded = np.pad(features, ((0, 0), (0, 2), (0, 0)), constant_values=np.nan)[:, order]
    ours = to_numpy(layer(token_ids, padded, code, np.tile(order < 5, (2, 1))))
    expected = to_numpy(layer(token_ids, features, code))
    np.testing.assert_allclose(ours["word_log_probs"], expected["word_log_probs"], atol=1e-4)
    for name in ("attention", "word_attention"):
        np.testing.assert_allclose(ours[name], np.pad(expected[name], ((0, 0), (0, 0), (0, 2)))[..., order], atol=1e-5)


def test_an_image_without_regions_stays_finite():
    assert all(np.isfinite(values).all() for values in built()(*inputs(), np.zeros((2, 5), bool)).values())


def test_a_position_sees_only_the_tokens_before_it():
    layer, (token_ids, features, code) = built(), inputs()
    changed = np.where(np.arange(4) == 2, (token_ids + 1) % 7, token_ids)
    before, after = (layer(ids, features, code)["word_log_probs"].numpy() for ids in (token_ids, changed))
    assert (before == after).all(axis=(0, 2)).tolist() == [True, True, True, False]


def test_several_captions_of_an_image_score_as_each_does_alone():
    layer, (token_ids, features, code) = built(), inputs()
    together = layer(np.stack([token_ids, token_ids[::-1]], axis=1), features, code)
    for name, alone in layer(token_ids[::-1], features, code).items():
        np.testing.assert_allclose(together[name][:, 1], alone, atol=1e-5)


def test_a_graph_that_does_not_know_the_length_gives_the_same():
    layer, (token_ids, features, code) = built(), inputs()
    graph = tf.function(lambda ids: layer(ids, features, code), input_signature=[tf.TensorSpec((2, None), tf.int32)])
    for name, expected in layer(token_ids, features, code).items():
        np.testing.assert_allclose(graph(token_ids)[name], expected, atol=1e-5)


def test_generation_may_be_split_between_graphs():
    layer, (token_ids, features, code) = built(), inputs()
    context, state = tf.function(layer.start)(features, code)
    state = tf.function(layer.advance)(context, state, layer.predict(context, state), token_ids[:, :1])
    expected = layer(token_ids, features, code)["word_log_probs"][:, 1:2]
    np.testing.assert_allclose(tf.function(layer.predict)(context, state)["word_log_probs"], expected, atol=1e-5)


def test_dropout_acts_in_training_only():
    layer = built(dropout=0.5)
    runs = [layer(*inputs(), training=training)["word_log_probs"].numpy() for training in (False, False, True, True)]
    assert [np.array_equal(*pair) for pair in itertools.pairwise(runs)] == [True, False, False]


def test_plain_fit_learns_to_name_the_region_that_stands_out():
    random = np.random.default_rng(0)
    kinds, places = random.integers(3, size=128), random.integers(4, size=128)
    features = np.zeros((128, 4, 3), "f")
    features[np.arange(128), places, kinds] = 3
    data = [np.stack([kinds + 1, 0 * kinds], axis=1), features, np.zeros((128, 1), "f")]
    keras.utils.set_random_seed(0)
    symbols = [keras.Input(array.shape[1:], dtype=array.dtype.name) for array in data]
    outputs = AreasOfAttention(4, 8)(*symbols)
    model = keras.Model(symbols, outputs["word_log_probs"])
    model.compile(keras.optimizers.Adam(0.03), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(data, data[0], epochs=20, verbose=0)
    found = to_numpy(keras.Model(symbols, outputs)(data))
    assert (found["word_log_probs"].argmax(-1) == data[0]).all()
    assert (found["word_attention"][:, 0].argmax(-1) == places).all()
