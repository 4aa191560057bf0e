"""The matcher's parts, against values that are worked out in other ways."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from tests.support.feeds import runs_python
from tfcount.counting import zones
from tfcount.counting.tiled.matching import clusters, episodes, exemplars, grid, head, head_losses, ranges, search
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.matching.data.drawn_scenes import DrawnScene

RULE, SEEDS = MatchingRule(), st.integers(0, 10**6)
QUICK = settings(max_examples=25, deadline=None, derandomize=True)


def around(centres, side):
    return np.hstack([centres - side / 2, centres + side / 2]).astype(np.float32)


@QUICK
@given(width=st.integers(1, 30000), height=st.integers(1, 4000), side=st.floats(1, 3000))
def test_the_cells_divide_the_photograph_and_are_few(width, height, side):
    span = grid.span_for(tf.constant(side), (width, height), RULE)
    windows, cells, _ = map(np.asarray, grid.over((width, height), span, RULE))
    assert len(cells) <= RULE.most_tiles
    assert np.prod(cells[:, 2:] - cells[:, :2], axis=1).sum() == pytest.approx(width * height, rel=1e-4)
    assert (windows[:, :2] <= cells[:, :2]).all() and (windows[:, 2:] >= cells[:, 2:]).all()
    assert (windows[:, 2:] <= (width, height)).all() and (windows[:, 2:] - windows[:, :2] <= int(span)).all()


@QUICK
@given(SEEDS)
def test_an_object_on_a_cut_is_counted_once(seed):
    random, tiles = np.random.default_rng(seed), grid.over((500, 300), tf.constant(150), RULE)
    centres = (np.array(list(np.ndindex(20, 12))) + random.uniform(0.4, 0.6, (240, 2))) * 25
    found = search.nothing()
    for window, cell in zip(tiles.windows.numpy(), tiles.cells, strict=True):
        shown = centres[np.all((centres > window[:2]) & (centres < window[2:]), axis=1)]
        boxes = around(shown + random.uniform(-1.5, 1.5, shown.shape) - window[:2], 20) / 150
        seen = (boxes, np.float32(random.uniform(1, 5, len(boxes))), np.ones(len(boxes), bool), False)
        found = search._merge(found, search.Matches(*map(tf.constant, seen)), window, cell, tiles.span)
    places = np.reshape(found.boxes, (-1, 2, 2)).mean(axis=1) // 25
    assert sorted(map(tuple, places)) == list(np.ndindex(20, 12))


@QUICK
@given(SEEDS, st.integers(3, 9))
def test_a_zone_holds_and_touches_what_matplotlib_says(seed, corners):
    random = np.random.default_rng(seed)
    angles = np.sort(random.uniform(0, 2 * np.pi, corners))
    zone = np.float32(50 + random.uniform(10, 50, (corners, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1))
    centres, path = random.uniform(0, 100, (50, 2)), Path([*zone, zone[0]], closed=True)
    assert zones.holds(zone, around(centres, 12)).numpy().tolist() == path.contains_points(centres).tolist()
    squares = [Path(own[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]], closed=True) for own in around(centres, 12)]
    assert zones.touches(zone, around(centres, 12)).numpy().tolist() == list(map(path.intersects_path, squares))


@QUICK
@given(SEEDS, st.integers(0, 7))
def test_the_labels_of_a_turned_tile_decode_to_its_objects(seed, turn):
    random = np.random.default_rng(seed)
    cells = random.permutation(np.array(list(np.ndindex(4, 4))))[: random.integers(1, 9)]
    boxes = around((cells + random.uniform(0.3, 0.7, cells.shape)) / 4, random.uniform(0.05, 0.12, cells.shape))
    turned = episodes.turned_boxes(boxes, turn).numpy()
    plain, labels = (
        tf.nest.map_structure(np.asarray, episodes.labels(np.float32(b), 0.1, 16)) for b in (boxes, turned)
    )
    np.testing.assert_allclose(
        np.ravel(episodes.turned(plain["heat"].reshape(16, 16), turn)), labels["heat"], atol=1e-4
    )
    peaks = np.flatnonzero(labels["heat"] == 1)
    decoded = head.boxes_at(labels["shapes"][None], peaks[None], 0.1)[0]
    np.testing.assert_allclose(decoded, turned[labels["objects"][peaks]], atol=1e-5)
    assert len(peaks) == len(boxes)


def test_an_exemplar_s_parts_are_in_reading_order():
    places = np.float32(np.dstack(np.meshgrid(*[(np.arange(40) + 0.5) / 40] * 2))[None])
    pooled = exemplars.pool(
        {"features": places, "pixels": places}, tf.constant([[[0.3, 0.4, 0.7, 0.6]]]), tf.ones((1, 1))
    )
    expected = [(0.5 + 0.112 * x, 0.5 + 0.056 * y) for y in (-1, 0, 1) for x in (-1, 0, 1)] + [(0.5, 0.5)]
    np.testing.assert_allclose(pooled["parts"][0, 0], expected, atol=1e-3)


def test_only_the_first_region_on_each_object_is_right():
    order, margins = tf.constant([[1, 0, 6, 6, 2, 6]]), tf.constant([[5.0, 1, -2, -1, 3, head.NO_REGION]])
    picks = {"cells": tf.range(6)[None], "order": order, "is_picked": order < 6, "margins": margins}
    is_right = head_losses.are_right(picks, tf.constant([[0, 0, 1, 1, -1, 2]]))
    assert is_right.numpy().tolist() == [[False, True, False, True, False, False]]


def test_sure_objects_give_an_exact_count_and_doubtful_ones_a_range_on_their_side():
    def of(margins):
        return ranges.of_margins(tf.constant(margins), tf.constant(margins) > 0, RULE)

    (below, above), confidence = of([7.0] * 40 + [-7.0] * 9)
    assert max(below, above) < 0.5 and confidence > 0.9
    (below, above), confidence = of([7.0] * 40 + [-0.3] * 12)
    assert 4 < above < 14 and below < above / 2 and confidence < 0.3


def test_a_rare_look_gets_a_cluster_of_its_own():
    looks = np.eye(3)[[0] * 20 + [1] * 9 + [2]] + np.random.default_rng(0).normal(0, 0.02, (30, 3))
    objects = {"parts": np.float32(looks)[None, :, None].repeat(10, 2), "sizes": tf.ones((1, 30, 2))}
    members, medoids = clusters.by_looks(objects, 4)
    np.testing.assert_array_equal(looks[medoids][members].argmax(axis=1), looks.argmax(axis=1))


@QUICK
@given(SEEDS)
def test_a_drawn_scene_s_boxes_are_inside_it_and_depend_on_the_seed_alone(seed):
    first, again = (
        DrawnScene(84, np.random.default_rng(seed), lambda side: np.full((side, side, 3), 0.5)).tile(True) for _ in "12"
    )
    assert first.picture.tobytes() == again.picture.tobytes()
    boxes = np.concatenate(list(first.boxes.values()))
    assert ((boxes >= 0) & (boxes <= 84)).all() and (boxes[:, 2:] > boxes[:, :2]).all()


def test_an_episode_s_exemplars_and_labels_lie_on_their_own_objects(tmp_path):
    """One scene of two tiles, with two classes, whose objects are painted with 1 and 2."""
    cells = np.random.default_rng(0).permutation(np.array(list(np.ndindex(8, 4))))[:22]
    tiles = np.zeros(2, [("features", "<f2", (4, 4, 1)), ("pixels", "u1", (4, 4, 1))])
    for name in tiles.dtype.names:
        tiles[name][cells[:, 0] // 4, cells[:, 1], cells[:, 0] % 4, 0] = [1] * 14 + [2] * 8
    tiles.tofile(tmp_path / "tiles")
    boxes = np.rec.fromarrays([around((cells + 0.5) / 4, 0.2)], [("box", "<f4", (4,))])
    spans = [(name, "i8", (2,)) for name in ("tiles", "boxes", "scene")]
    classes = np.array([((0, 2), (0, 14), (0, 22), 7, 1)], [*spans, ("name", "i8"), ("weight", "f8")])
    tables = {"tiles": np.asarray(np.memmap(tmp_path / "tiles", tiles.dtype, "r")), "boxes": boxes}
    batches = episodes.Episodes(tables, classes).dataset(0, range(1), range(200))
    (batch,) = batches.as_numpy_iterator()
    painted, other = batch["pixels"][..., 0], batch["other_pixels"][..., 0]
    np.testing.assert_array_equal(batch["count"], (painted == 1).sum(axis=(1, 2)))
    peaks = (batch["heat"] == 1).reshape(200, 4, head.CELLS, 4, head.CELLS).any(axis=(2, 4))
    np.testing.assert_array_equal(peaks, painted == 1)

    x, y = np.moveaxis(2 * (batch["exemplars"][..., :2] + batch["exemplars"][..., 2:]), -1, 0).astype(int).clip(0, 3)
    under = np.where(batch["is_other"], *(own[np.arange(200)[:, None], y, x] for own in (other, painted)))
    signs = batch["signs"]
    assert (under[signs < 0] == 2).all() and (under[:, 1:][signs[:, 1:] > 0] == 1).all()
    assert 0.9 < np.mean(under[:, 0] == 1) < 1  # The first may stray.
    assert 0.3 < (signs < 0).any(axis=1).mean() < 0.5 and set((signs > 0).sum(axis=1)) == {1, 2, 3, 4, 6}
    assert len(np.unique(painted, axis=0)) == 16 and not runs_python(batches)
