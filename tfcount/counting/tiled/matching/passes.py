"""Matches exemplars across a photograph, and again with the surest objects that this finds. Lengths are in pixels."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.counting import zones
from tfcount.counting.tiled.matching import exemplars as pooled
from tfcount.counting.tiled.matching import grid as grids
from tfcount.counting.tiled.matching import search
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.counting.tiled.matching.exemplars import Exemplars, Tiles
from tfcount.counting.tiled.matching.grid import TileGrid
from tfcount.counting.tiled.matching.search import Matches, Picker
from tfcount.counting.tiled.views import Marks, Viewer
from tfcount.layers import geometry
from tfcount.types import Tensor

_GIVEN_MARGIN = 10.0
_MOST_EXEMPLARS = 12  # Of each sign. Further ones add time, and nothing that the head has learned to use.
_FURTHER_PASSES, _FURTHER_SEEDS = 2, 3
_LIKE_SIZE, _KEPT_SIZE = 2.0, 3.0  # How far from the seeds' size a further seed, or a box that is kept, may be
_MOSTLY = 0.8  # A box with this much of it in a pick is a part of that, and the other way round a group.
_LEAST_SURE = 5  # Fewer sure objects say too little of their kind.
SAME = 0.45  # Boxes whose centres are nearer than this, in their sizes, are of one object.


class Sheet(NamedTuple):
    """A photograph's tiles at one scale."""

    grid: TileGrid
    tiles: Any  # From `search.look`

    def tile(self, at: Tensor) -> Tiles:
        return {"features": self.tiles["features"].read(at), "pixels": self.tiles["pixels"].read(at)}


class Passes(NamedTuple):
    photograph: Viewer
    marks: Marks
    rule: MatchingRule
    pick: Picker
    tile_specs: Any

    def from_examples(self) -> Matches:
        marks = self.marks
        side = typical_side(tf.boolean_mask(marks.boxes, marks.signs > 0))
        exemplars = self._marked(side)
        # Another photograph of the same shape is taken to show the same view at another resolution.
        factors = tf.cast(tf.sort(marks.size) / tf.sort(marks.source.size), tf.float32)
        side *= tf.where(tf.abs(factors[0] / factors[1] - 1) < 0.02, factors[0], 1.0)
        joining = tf.where(tf.math.count_nonzero(marks.signs > 0) > 1, 0, int(self.rule.own_examples))
        return self._with_marks(self.refined(exemplars, side, self.sheet(side), joining)[0])

    def from_seeds(self, seeds: Tensor, detected: Tensor, scores: Tensor) -> Matches:
        """Members of a kind may differ in look, so the noun's `detected` boxes have a say too.

        Sure ones that no pass has found start another. Likely ones that are still left then are counted as they are.
        """
        rule, sheet, opposed = self.rule, self.sheet(side := typical_side(seeds)), self._opposed(side)
        is_marked = tf.reduce_any(search.gaps(seeds, self._own_marks()[0]) < SAME, axis=1)
        exemplars = search.joined(
            self.describe(tf.boolean_mask(seeds, ~is_marked | tf.reduce_all(is_marked)), sheet), opposed
        )
        found, sheet = self.refined(exemplars, side, sheet, int(rule.own_examples))
        scores = tf.where(tf.size(self.marks.signs) > 0, 0.0, scores)  # They may be what is not to be counted.
        size_gaps = tf.abs(tf.math.log(_sides(detected) / side))

        def missed(found: Matches) -> Tensor:
            picks = tf.boolean_mask(found.boxes, found.is_picked)
            _, inside, around = geometry.overlaps(detected, picks)
            return ~tf.reduce_any(
                (search.gaps(detected, picks) < SAME) | (tf.maximum(inside, around) > _MOSTLY), axis=1
            )

        def further_seeds(found: Matches) -> Tensor:
            is_fit = (scores > rule.sure_seed) & (size_gaps < tf.math.log(_LIKE_SIZE))
            return tf.boolean_mask(detected, is_fit & missed(found))[:_FURTHER_SEEDS]

        def add(step: Tensor, found: Matches) -> tuple[Tensor, Matches]:
            return step + 1, _with_new(found, self._match(sheet, self.describe(further_seeds(found), sheet)))

        _, found = tf.while_loop(
            lambda step, found: (step < _FURTHER_PASSES) & (tf.size(further_seeds(found)) > 0),
            add,
            (tf.constant(0), found),
            search.LOOP_SHAPES,
        )
        is_kept = (scores > rule.kept_score) & (size_gaps < tf.math.log(_KEPT_SIZE)) & missed(found)
        # That the matcher passed them over makes them doubtful.
        left = Matches(detected, scores - rule.kept_score + 0.1, is_kept, found.is_full)
        return self._with_marks(_with_new(found, left))

    def from_lesson(self, exemplars: Exemplars, share: Tensor) -> Matches:
        """`share` is the objects' side, as a share of the photograph's. A tuned head needs no further exemplars."""
        side = share * tf.sqrt(tf.reduce_prod(tf.cast(self.marks.size, tf.float32)))
        exemplars = search.joined(_sized(exemplars, side, sheet := self.sheet(side)), self._opposed(side))
        return self._with_marks(self.refined(exemplars, side, sheet, 0)[0])

    def refined(self, exemplars: Exemplars, side: Tensor, sheet: Sheet, joining: Tensor) -> tuple[Matches, Sheet]:
        """`sheet` was cut for objects of this `side`. So many of the objects found are `joining` the exemplars."""
        rule, first = self.rule, self._match(sheet, _sized(exemplars, side, sheet))
        sure = search.only(first, first.is_picked & (first.margins > rule.own_margin))
        number, found_side = tf.size(sure.margins), typical_side(sure.boxes)
        is_off = tf.abs(tf.math.log(found_side / side)) > tf.math.log(rule.rescale)

        def again() -> tuple[Matches, Sheet]:
            new_side, new = tf.cond(is_off, lambda: (found_side, self.sheet(found_side)), lambda: (side, sheet))
            # From the least sure to the surest, so that they cover what the exemplars do not
            ranks = (2 * tf.range(joining) + 1) * number // tf.maximum(2 * joining, 1)
            own = self.describe(tf.gather(sure.boxes, tf.gather(tf.argsort(sure.margins), ranks)), new)
            return self._match(new, search.joined(_sized(exemplars, new_side, new), own)), new

        return tf.cond((number >= _LEAST_SURE) & (is_off | (joining > 0)), again, lambda: (first, sheet))

    def sheet(self, side: Tensor) -> Sheet:
        photograph = self.photograph
        grid = grids.over(photograph.size, grids.span_for(side, photograph.size, self.rule), self.rule)
        is_needed = zones.touches(self.marks.zone, grid.cells)
        is_needed |= ~tf.reduce_any(is_needed) & (tf.range(tf.size(is_needed)) == 0)  # Exemplars need some tile.
        grid = TileGrid(tf.boolean_mask(grid.windows, is_needed), tf.boolean_mask(grid.cells, is_needed), grid.span)
        return Sheet(grid, search.look(grid, photograph, self.tile_specs))

    def describe(self, boxes: Tensor, sheet: Sheet) -> Exemplars:
        signs = tf.ones_like(boxes[:, 0])
        return search.describe(boxes, signs, sheet.grid, sheet.tile, self._width)

    def _match(self, sheet: Sheet, exemplars: Exemplars) -> Matches:
        return search.match(sheet.grid, sheet.tile, exemplars, self.pick)

    def _marked(self, side: Tensor) -> Exemplars:
        """Describes the caller's boxes, in their photograph's tiles for objects of this `side`."""
        marks, source = self.marks, self.marks.source
        kept = tf.concat([tf.where(own)[:_MOST_EXEMPLARS, 0] for own in (marks.signs > 0, marks.signs < 0)], axis=0)
        grid = grids.over(source.size, grids.span_for(side, source.size, self.rule), self.rule)
        boxes, signs = tf.gather(marks.boxes, kept), tf.gather(marks.signs, kept)
        return search.describe(boxes, signs, grid, lambda at: source.tile(grid.windows[at], grid.span), self._width)

    def _opposed(self, side: Tensor) -> Exemplars:
        """Describes counter-examples that came without examples. In another photograph, they choose its scale."""
        return self._marked(tf.where(self.marks.is_own, side, typical_side(self.marks.boxes)))

    def _own_marks(self) -> tuple[Tensor, Tensor]:
        """Returns the caller's boxes that are in this photograph, and their signs."""
        number = tf.where(self.marks.is_own, tf.size(self.marks.signs), 0)
        return self.marks.boxes[:number] - tf.tile(self.marks.corner, [2]), self.marks.signs[:number]

    def _with_marks(self, found: Matches) -> Matches:
        """The examples themselves are counted, and the counter-examples are not, nor any part of one.

        Each replaces its nearest pick.
        """
        marked, signs = self._own_marks()
        gaps = search.gaps(found.boxes, marked) + tf.where(found.is_picked, 0.0, SAME / 2)[:, None]
        is_replaced = tf.reduce_any((gaps < SAME) & (gaps == tf.reduce_min(gaps, axis=0)), axis=1)
        is_replaced |= tf.reduce_any((geometry.overlaps(found.boxes, marked)[1] > _MOSTLY) & (signs < 0), axis=1)
        own = tf.boolean_mask(marked, signs > 0)
        own = tf.gather(own, tf.image.non_max_suppression(own, tf.ones_like(own[:, 0]), tf.shape(own)[0], 0.7))
        given = Matches(own, tf.fill(tf.shape(own)[:1], _GIVEN_MARGIN), tf.ones_like(own[:, 0], tf.bool), found.is_full)
        return search.both(given, search.only(found, ~is_replaced))

    @property
    def _width(self) -> int:
        return int(self.tile_specs["features"].shape[-1])


def typical_side(boxes: Tensor) -> Tensor:
    return tf.exp(tf.reduce_mean(tf.math.log(_sides(boxes))))


def _with_new(found: Matches, new: Matches) -> Matches:
    """Adds the picks that are of objects which were not picked before."""
    is_known = search.gaps(new.boxes, tf.boolean_mask(found.boxes, found.is_picked)) < SAME
    new = search.only(new, new.is_picked & ~tf.reduce_any(is_known, axis=1))
    is_taken = ~found.is_picked & tf.reduce_any(search.gaps(found.boxes, new.boxes) < SAME, axis=1)
    return search.both(search.only(found, ~is_taken), new)


def _sides(boxes: Tensor) -> Tensor:
    return tf.sqrt(tf.maximum(geometry.areas(boxes), 1))


def _sized(exemplars: Exemplars, side: Tensor, sheet: Sheet) -> Exemplars:
    """Gives exemplars from other tiles the size that such objects have in these."""
    wanted = side / tf.cast(sheet.grid.span, tf.float32)
    return {**exemplars, "sizes": exemplars["sizes"] * wanted / pooled.typical_side(exemplars)}
