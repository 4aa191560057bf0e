import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layer_inputs import randomize, region_inputs, sigmoid, to_numpy
from tfcount.layers import IRLC, RegionScorer
from tfcount.losses import IRLCLoss


def random_irlc(inputs, seed, scale=1.0, **kwargs):
    layer = IRLC(interaction_units=6, seed=seed, **kwargs)
    layer(**inputs)
    randomize(layer, seed, scale)
    return layer


def literal_interactions(layer, inputs, row):
    """Eq. 4, one concatenated vector at a time."""
    mlp = layer.interactions
    kernel = np.concatenate([mlp.question_kernel, mlp.counted_box_kernel, mlp.other_box_kernel, mlp.pair_kernel])
    features, boxes = inputs["features"][row], inputs["boxes"][row]
    rho = np.zeros((len(boxes), len(boxes)))
    for i, j in np.ndindex(rho.shape):
        shared = np.prod(np.maximum(np.minimum(boxes[i, 2:], boxes[j, 2:]) - np.maximum(boxes[i, :2], boxes[j, :2]), 0))
        area_i, area_j = (np.prod(box[2:] - box[:2]) for box in (boxes[i], boxes[j]))
        cosine = features[i] @ features[j] / np.linalg.norm(features[i]) / np.linalg.norm(features[j])
        pair = [cosine, shared / (area_i + area_j - shared), shared / area_i, shared / area_j]
        vector = np.concatenate([inputs["question"][row], boxes[i], boxes[j], pair, inputs["pair_features"][row, i, j]])
        hidden = np.maximum(vector @ kernel + mlp.hidden_bias.numpy(), 0)
        rho[i, j] = hidden @ mlp.output_kernel.numpy()[:, 0] + mlp.output_bias.numpy()
    return rho


@given(st.integers(0, 999))
def test_greedy_pass_follows_the_papers_equations(seed):
    inputs = region_inputs(seed)
    layer = random_irlc(inputs, seed, max_count=3)
    outputs = to_numpy(layer(**inputs))
    for row in range(2):
        kappa = inputs["scores"][row] @ layer.to_logit.kernel.numpy()[:, 0] + layer.to_logit.bias.numpy()
        rho, zeta = literal_interactions(layer, inputs, row), layer.stop_logit.numpy()
        picks, confidences = [], []
        while kappa.max() > zeta and len(picks) < 3:
            picks.append(int(kappa.argmax()))
            confidences.append(sigmoid(kappa.max() - zeta))
            kappa = kappa + rho[picks[-1]]
            kappa[picks] = -np.inf
        np.testing.assert_allclose(outputs["interactions"][row], rho, atol=1e-4)
        assert outputs["indices"][row].tolist() == picks + [-1] * (3 - len(picks))
        assert outputs["weights"][row].tolist() == [index in picks for index in range(5)]
        assert (outputs["count"][row], outputs["capped"][row]) == (len(picks), kappa.max() > zeta)
        np.testing.assert_allclose(outputs["confidences"][row, : len(picks)], confidences, atol=1e-4)


def test_rollout_summary_by_hand():
    layer = IRLC(max_count=3, samples=1)
    scores = np.log([[[6.0], [1.0]]]).astype("f")
    layer(scores)
    for weight in layer.weights:
        weight.assign(np.zeros(weight.shape))
    layer.to_logit.kernel.assign([[1.0]])
    layer.stop_logit.assign(np.log(3))
    layer.interactions.output_bias.assign(-np.log(3))
    # Region 0 wins with odds 6:1:3. That leaves odds of 1/3 for region 1 against 3 for stopping.
    steps = np.array([0.6, 0.1, 0.3]), np.array([0.1, 0.9])
    entropy = -sum(chances @ np.log(chances) for chances in steps)
    np.testing.assert_allclose(layer(scores)["rollouts"][0, 0], [1, np.log(0.54), entropy, np.log(3) - 0.5], 1e-5)


def expected_error(outputs, true_count, limit):
    """Sums over every sequence of picks."""
    logits, rho = outputs["logits"][0], outputs["interactions"][0]
    regions, total = len(rho), 0.0
    for count in range(limit + 1):
        for picks in itertools.permutations(range(regions), count):
            kappa, free, chance = logits[:-1], list(range(regions)), 1.0
            for pick in picks:
                chance *= tf.exp(kappa[pick]) / (tf.reduce_sum(tf.exp(tf.gather(kappa, free))) + tf.exp(logits[-1]))
                kappa = kappa + rho[pick]
                free.remove(pick)
            if count < limit:
                chance *= tf.exp(logits[-1]) / (tf.reduce_sum(tf.exp(tf.gather(kappa, free))) + tf.exp(logits[-1]))
            total += chance * abs(count - true_count)
    return total


@pytest.mark.parametrize(("regions", "limit", "true_count"), [(3, 3, 2), (4, 4, 1), (4, 2, 2)])
def test_sampled_gradient_agrees_with_exact_enumeration(regions, limit, true_count):
    inputs = region_inputs(regions, batch=1, regions=regions)
    layer = random_irlc(inputs, 1, scale=0.4, max_count=limit, samples=100_000)
    with tf.GradientTape(persistent=True) as tape:
        outputs = layer(**inputs, training=True)
        sampled = IRLCLoss(0, 0, per_step=False)(np.array([true_count]), outputs["rollouts"])
        exact = expected_error(outputs, true_count, limit)
    estimate, truth = (
        np.concatenate([np.ravel(tf.convert_to_tensor(part)) for part in tape.gradient(loss, layer.trainable_weights)])
        for loss in (sampled, exact)
    )
    assert float(sampled) == pytest.approx(float(exact), abs=0.01)
    assert np.linalg.norm(estimate - truth) < 0.04 * np.linalg.norm(truth)


@given(seed=st.integers(0, 999), order=st.permutations(range(8)), junk=st.sampled_from([0, 1e6, np.nan, np.inf]))
def test_padding_and_region_order_change_nothing(seed, order, junk):
    inputs, order = region_inputs(seed), np.array(order)
    layer = random_irlc(inputs, seed, max_count=4)
    shuffled = {"question": inputs["question"], "region_mask": np.tile(order < 5, (2, 1))}
    for name in ("scores", "features", "boxes"):
        shuffled[name] = np.pad(inputs[name], ((0, 0), (0, 3), (0, 0)), constant_values=junk)[:, order]
    pairs = np.pad(inputs["pair_features"], ((0, 0), (0, 3), (0, 3), (0, 0)), constant_values=junk)
    shuffled["pair_features"] = pairs[:, order][:, :, order]
    expected, actual = to_numpy(layer(**inputs)), to_numpy(layer(**shuffled))
    np.testing.assert_array_equal(np.where(actual["indices"] < 0, -1, order[actual["indices"]]), expected["indices"])
    np.testing.assert_array_equal(actual["capped"], expected["capped"])
    np.testing.assert_allclose(actual["rollouts"], expected["rollouts"], atol=1e-3)


@pytest.mark.parametrize("training", [False, True])
def test_an_eager_counter_takes_each_real_region_once(training):
    inputs = region_inputs(0, batch=3)
    layer = random_irlc(inputs, 0, scale=0.1, max_count=4)
    layer.stop_logit.assign(-50)
    mask = np.arange(5) < np.array([[0], [4], [5]])
    outputs = to_numpy(layer(**inputs, region_mask=mask, training=training))
    assert outputs["count"].tolist() == [0, 4, 4]
    assert outputs["capped"].tolist() == [False, False, True]
    assert (outputs["rollouts"][..., 0] == outputs["count"][:, None]).all()
    assert (outputs["weights"] <= mask).all()
    assert to_numpy(layer(**inputs, max_count=9))["count"].tolist() == [5, 5, 5]


def test_degenerate_regions_give_finite_gradients():
    inputs = {name: np.zeros_like(value) for name, value in region_inputs(0).items()}
    layer = random_irlc(inputs, 0)
    inputs = {name: tf.Variable(value) for name, value in inputs.items()}
    with tf.GradientTape() as tape:
        outputs = layer(**inputs, region_mask=np.array([[True] * 5, [False] * 5]), training=True)
        loss = IRLCLoss()(np.array([2, 0]), outputs["rollouts"])
    gradients = tape.gradient(loss, [*layer.trainable_weights, *inputs.values()])
    assert all(np.isfinite(tf.convert_to_tensor(gradient)).all() for gradient in gradients)


def test_each_training_call_draws_new_samples():
    inputs = region_inputs(0)
    layer = random_irlc(inputs, 0, scale=0.3, samples=16)
    sample = tf.function(lambda: layer(**inputs, training=True)["rollouts"])
    first, second = sample().numpy(), sample().numpy()
    np.testing.assert_array_equal(first[:, 0], second[:, 0])
    assert (first[:, 1:] != second[:, 1:]).any()


def scenes(number, seed):
    """Six objects of three kinds on a grid, each proposed once or twice. The question names a kind."""
    random = np.random.default_rng(seed)
    kinds, asked = random.integers(3, size=(number, 6)), random.integers(3, size=number)
    corners = np.array([[x / 3, y / 2] for x in range(3) for y in range(2)] * 2)
    boxes = np.concatenate([corners, corners + 0.28], axis=-1) + random.uniform(0, 0.04, (number, 12, 4))
    inputs = {
        "features": np.eye(3)[np.tile(kinds, 2)] + random.normal(0, 0.05, (number, 12, 3)),
        "question": np.eye(3)[asked],
        "boxes": boxes,
        "region_mask": np.hstack([np.ones((number, 6), bool), random.random((number, 6)) < 0.5]),
    }
    return inputs, kinds == asked[:, None]


@pytest.mark.slow
def test_functional_model_learns_to_count_from_counts_alone():
    keras.utils.set_random_seed(0)
    inputs = {
        "features": keras.Input((12, 3), name="features"),
        "question": keras.Input((3,), name="question"),
        "boxes": keras.Input((12, 4), name="boxes"),
        "region_mask": keras.Input((12,), dtype="bool", name="region_mask"),
    }
    scores = RegionScorer(32, "product")(inputs["features"], inputs["question"], inputs["region_mask"])
    outputs = IRLC(max_count=6, samples=16)(scores, **inputs)
    model = keras.Model(inputs, outputs["rollouts"])
    model.compile(keras.optimizers.Adam(0.02), IRLCLoss())
    examples, wanted = scenes(4096, seed=0)
    losses = model.fit(examples, wanted.sum(axis=1), batch_size=64, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 4

    examples, wanted = scenes(300, seed=1)
    weights = keras.Model(inputs, outputs["weights"]).predict(examples, verbose=0)
    counted_each_object_once = (weights[:, :6] + weights[:, 6:] == wanted).all(axis=1)
    assert counted_each_object_once.mean() >= 0.95
