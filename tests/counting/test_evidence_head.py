import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import tfcount
from tfcount.counting.tiled.evidence_v1 import calibration, network, pick_losses, stop_rule
from tfcount.measures import box_matching


@pytest.fixture(scope="module")
def model(many_model):
    return tfcount.load(many_model).model


def picks_for(model, question, number=12):
    patches = model.describe(keras.random.normal((1, model.backbone.num_patches, model.feature_width), seed=1))
    query = model.encode_question(model.parse(tf.constant([question]))["reading"])
    regions = model.head.regions(patches, query, number)
    picks = model.head(regions, query, tf.constant([0.0, 0, 1, 1]))
    in_order = np.argsort(picks["indices"][0])
    return regions, {name: picks[name].numpy()[0][in_order] for name in ("margins", "presence", "boxes")}


@given(st.integers(0, 999), st.integers(1, 7))
def test_the_margins_are_those_of_irlc_s_greedy_pass(seed, number):
    random = np.random.default_rng(seed)
    logits, interactions = random.normal(0, 3, number), -random.exponential(2, (number, number))
    expected, left = logits.copy(), set(range(number))
    while left and expected[best := max(left, key=expected.__getitem__)] > -4:
        left.remove(best)
        expected[list(left)] += interactions[best, list(left)]
    found = network.margins_when_picked(*(tf.constant(values[None], tf.float32) for values in (logits, interactions)))
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_a_region_s_evidence_does_not_depend_on_how_many_are_taken(model):
    (few, _), (many, _) = (picks_for(model, "people wearing red hats", number) for number in (8, 30))
    for name in ("evidence", "relations", "colour_logits"):
        np.testing.assert_allclose(few[name], many[name][:, :8], atol=1e-5)


@pytest.mark.parametrize(
    ("asked", "denied"), [("red cars", "cars that are not red"), ("cars with dogs", "cars without dogs")]
)
def test_a_qualifier_and_its_denial_share_each_object_between_them(model, asked, denied):
    plain, having, lacking = (special.expit(picks_for(model, text)[1]["margins"]) for text in ("cars", asked, denied))
    np.testing.assert_allclose(having + lacking, plain, atol=1e-4)
    assert np.abs(having - lacking).max() > 0.01


def test_a_place_keeps_the_regions_whose_centres_are_in_it(model):
    plain, left = (picks_for(model, text, 36)[1] for text in ("cars", "cars on the left"))
    is_left = plain["boxes"][:, 0] + plain["boxes"][:, 2] < 1
    np.testing.assert_array_equal(left["margins"], np.where(is_left, plain["margins"], -30))
    assert 0 < is_left.sum() < 36


def test_the_verdict_by_hand():
    logits, margins = np.log([[0.02, 0.2, 0.55, 0.17, 0.06]]).astype("f"), np.array([[3.0, 1, -1, -2]], "f")
    verdict = stop_rule.decide(logits, margins)
    assert [float(verdict[name][0]) for name in ("count", "confidence", "low", "high")] == pytest.approx(
        [2, 0.55, 1, 3]
    )
    assert [stop_rule.decide(logits, margins, zero_weight=weight)["count"][0] for weight in (27, 28)] == [2, 0]
    assert stop_rule.decide(logits, margins - 7)["count"][0] == 1  # The second box is too poor to show.


def test_a_mismatch_moves_high_counts_to_zero():
    chances = np.exp(stop_rule.gate_high_counts(np.log([[0.1] * 10]).astype("f"), tf.constant([0.5])))
    np.testing.assert_allclose(chances[0], [0.25, *[0.1] * 6, *[0.05] * 3], atol=1e-6)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = -np.square(np.arange(9) - random.uniform(2, 6, (4000, 1))) * random.uniform(0.2, 3, (4000, 1))
    true = np.argmax(logits + random.gumbel(size=logits.shape), axis=1)
    temperature, _ = calibration.fit(2 * logits.astype("f"), np.zeros((4000, 8), "f"), true, logits.argmax(axis=1))
    assert temperature == pytest.approx(2, rel=0.12)


def test_only_the_first_pick_of_an_object_is_right():
    picks = {"indices": tf.constant([[2, 0, 1, 3]]), "margins": tf.constant([[2.0, 1, 0.5, -1]])}
    loss = pick_losses.box_loss(picks, tf.constant([[7, 3, 7, -1]]), tf.constant([2]), pick_weight=1.0)
    assert float(loss[0]) == pytest.approx(-np.log(special.expit([2, -1, 0.5, 1])).sum() / 2**0.5)


def test_regions_are_matched_to_boxes_and_to_points():
    regions = np.array([(0, 0, 0.2, 0.6), (0.5, 0.2, 0.7, 0.8), (0.5, 0.5, 0.7, 0.8), (0, 0, 1, 1)])

    def objects(**places):
        return box_matching.objects_shown(regions, places.get("boxes"), places.get("points")).tolist()

    assert objects(boxes=((0.5, 0.15, 0.7, 0.8), (0, 0, 0.2, 0.2))) == [1, 0, -1, -1]  # The best that there is will do.
    assert objects(points=((0.6, 0.28), (0.1, 0.08)))[:3] == [1, 0, -1]  # On heads
    assert objects(points=((0.6, 0.5), (0.1, 0.3)))[:3] == [1, 0, -1]  # In the middle
