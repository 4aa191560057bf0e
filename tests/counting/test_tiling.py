"""The search through a photograph's tiles, with a detector that makes no mistakes of its own."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfcount.counting.tiled import queries, tiling, totals
from tfcount.counting.tiled.config import TilingRule
from tfcount.measures import box_matching
from tfcount.text import whole_question

REGIONS = 100
RULE = tf.constant(TilingRule(), tf.float32)


def grid_of(across, down, seed=0, fill=0.7):
    """Boxes in 0-1 that do not overlap, and that fall on the cuts in all ways."""
    room = np.random.default_rng(seed).random((across * down, 2)) * (1 - fill)
    corners = (np.array(list(np.ndindex(across, down))) + room) / (across, down)
    return np.hstack([corners, corners + fill / np.array([across, down])])


def count(objects, question="things", size=(1200, 900), zoom=tiling.AUTO, max_count=5000, max_views=200, sure=1.0):
    """Returns the answer, and the windows that were looked through. `objects` has each noun's boxes."""
    windows = []

    def count_kind(kind):
        numbers, texts = queries.wording(kind, 10)
        done = tiling.search(lambda state: see({"noun": texts.numpy()[0, 0].decode()}, state), limits)
        found = (done.boxes, done.scores, done.doubts, done.confidence, done.tiles, done.capped)
        return numbers, totals.Found(*found, *map(tf.constant, (0.25, 1.0, False)))

    def see(query, state):
        windows.append(window := state.window.numpy() / (size * 2))
        whole = (objects[query["noun"]] - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)
        shown = np.clip(whole, 0, 1)
        shown = shown[(shown[:, 2:] - shown[:, :2]).prod(1) > 0.1 * (whole[:, 2:] - whole[:, :2]).prod(1)]
        number = min(len(shown), REGIONS)
        boxes, scores = np.pad(shown[:number], ((0, REGIONS - number), (0, 0))), 0.9 * (np.arange(REGIONS) < number)
        doubt = int(sure < 1)
        seen = (boxes, scores, scores, number, sure, max(number - doubt, 0), number + 2 * doubt, len(shown))
        names = "boxes scores presence count confidence low high crowding".split()
        return {name: tf.constant(own, tiling.DETECTIONS[name].dtype) for name, own in zip(names, seen, strict=True)}

    limits = tiling.Limits(*map(tf.constant, (size, zoom, max_count, max_views, 40.0, 576.0)), RULE)
    answer = totals.count(tf.constant(whole_question.understand(question)["reading"]), count_kind, None, limits)
    return {name: values.numpy() for name, values in answer.items()}, windows


def assert_finds(answer, boxes):
    assert (answer["count"], box_matching.matches(answer["boxes"], boxes)) == (len(boxes), len(boxes))
    assert not answer["capped"]


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 5), st.integers(0, 99))
def test_each_object_is_counted_once_at_any_zoom(across, down, zoom, seed):
    boxes = grid_of(across, down, seed)[: REGIONS * 2 // 3]
    assert_finds(count({"object": boxes}, zoom=zoom)[0], boxes)


def test_an_everyday_photograph_takes_one_tile_however_large():
    answer, windows = count({"object": grid_of(3, 2)}, size=(8000, 6000))
    assert (answer["count"], len(windows)) == (6, 1)


def test_the_tiles_grow_with_the_count_and_not_with_its_square():
    boxes = grid_of(40, 25)
    answer, windows = count({"object": boxes})
    assert_finds(answer, boxes)
    assert len(windows) == 1 + 4 + 16 + 64


def test_only_the_crowded_part_is_looked_at_more_closely():
    boxes = np.vstack([grid_of(9, 9) * 0.3, [(0.3, 0.35, 0.95, 0.95)]])
    answer, windows = count({"object": boxes}, size=(600, 600))
    assert_finds(answer, boxes)
    assert all(window[0] < 0.5 and window[1] < 0.5 for window in windows[5:]) and len(windows) > 5


@pytest.mark.parametrize("size", [(3840, 480), (480, 3840)])
def test_a_panorama_is_cut_along_its_length(size):
    boxes = grid_of(*((11, 1) if size[0] > size[1] else (1, 11)))
    answer, windows = count({"object": boxes}, size=size)
    assert_finds(answer, boxes)
    assert len(windows) == 1 + 6


@pytest.mark.parametrize("limit", [{"max_count": 50}, {"max_views": 1}, {"zoom": 1}])
def test_any_limit_that_ends_a_count_says_so(limit):
    answer, _ = count({"object": grid_of(20, 15)}, **limit)
    assert (answer["count"], answer["capped"], answer["confidence"]) == (limit.get("max_count", REGIONS), True, 0)


def test_a_limit_that_is_just_met_ends_nothing():
    assert_finds(count({"object": grid_of(3, 2)}, max_count=6)[0], grid_of(3, 2))


def test_a_list_counts_each_kind_and_no_object_twice():
    boxes = grid_of(5, 1)
    answer, _ = count({"cat": boxes[:3], "dog": boxes[2:]}, "cats and dogs", sure=0.5)
    assert_finds(answer, boxes)
    assert sorted(answer["labels"]) == [b"cat"] * 3 + [b"dog"] * 2
    assert (answer["low"], answer["high"]) == (5 - round(2**0.5), 5 + round(8**0.5))


@pytest.mark.parametrize(("side", "index"), [("left", 0), ("middle", 2), ("right", 4)])
def test_the_left_one_is_the_furthest_left(side, index):
    boxes = grid_of(5, 1)
    assert_finds(count({"giraffe": boxes}, f"the {side} giraffe")[0], boxes[index : index + 1])


def test_one_tile_s_certainty_is_the_answer_s_unless_words_were_not_read():
    read, unread, foreign = (
        count({"cat": grid_of(3, 1)}, question, sure=0.6)[0] for question in ("cats", "cats from Rome", "hoeveel cats")
    )
    assert (read["confidence"], read["low"], read["high"]) == (pytest.approx(0.6), 2, 5)
    assert unread["confidence"] < 0.6 and (unread["low"], foreign["confidence"]) == (0, 0)
