"""A photograph's count: what a model found, and a person's edits of it. Boxes are in pixels.

The marks are worked out from the edits, so any one of those can be undone, whatever came after it.
"""

import functools
import hashlib
import statistics
from typing import Any, Self

import msgspec
import numpy as np
from matplotlib.path import Path as Outline
from msgspec.structs import replace

from tfcount.formats.examples import Box
from tfcount.formats.guides import Rows

_UNKNOWN_SIDE = 0.06  # Of the photograph's, for a click where no box shows how large the objects are
_SAME = 0.45  # Boxes whose centres are nearer than this, in their sizes, are of one object.


class Mark(msgspec.Struct, frozen=True):
    """One without a `score` was added by a person, and if it `is_point`, its size is arbitrary."""

    box: Box
    label: str
    score: float | None = None
    is_removed: bool = False
    is_point: bool = False


class Sketch(msgspec.Struct, frozen=True):
    """Examples and a zone. The examples are in the photograph with the id `source`, or else in the counted one."""

    examples: Rows = ()
    source: str = ""
    zone: Rows = ()  # In 0-1

    @property
    def own(self) -> Self:
        return replace(self, examples=(), source="") if self.source else self


class Edit(msgspec.Struct, frozen=True):
    """A person `adds` a mark or `removes` one. With neither, it is a reset.

    Attributes:
        replaces: The box that a later count has found for the same object.
        also_adds: The look-alikes that it brought in.
        also_removes: Those that it took out.
        is_pending: Those are still to be looked for.
    """

    id: str
    adds: Mark | None = None
    removes: Mark | None = None
    replaces: Box | None = None
    also_adds: tuple[Mark, ...] = ()
    also_removes: tuple[Box, ...] = ()
    is_pending: bool = False
    is_undone: bool = False

    @property
    def alone(self) -> Self:
        return replace(self, also_adds=(), also_removes=(), is_pending=False)


class Count(msgspec.Struct, frozen=True, dict=True):
    """What `model`, a fingerprint, `found` for one question, with its `row` less the boxes.

    Attributes:
        classes: Each kind's name in a data set, which has its qualifiers too.
        zone: The sketch's, in pixels.
        confirmed: The `stamp` that it had when a person said that it is right.
    """

    model: str
    row: dict[str, Any]
    found: tuple[Mark, ...] = ()
    classes: dict[str, str] = {}
    sketch: Sketch = Sketch()
    zone: Rows = ()
    edits: tuple[Edit, ...] = ()
    confirmed: str = ""

    @functools.cached_property
    def live_edits(self) -> list[Edit]:
        live = list[Edit]()
        for edit in (own for own in self.edits if not own.is_undone):
            live.append(edit) if edit.adds or edit.removes else live.clear()
        return live

    @functools.cached_property
    def marks(self) -> list[Mark]:
        """The model's that were removed are among them. A person's own edits go last, so nothing overrides them."""
        edits = self.live_edits
        teaching = [edit for edit in edits if (edit.also_adds or edit.also_removes) and not self.is_taken_back(edit)]
        marks = {mark.box: mark for mark in (*self.found, *(mark for edit in teaching for mark in edit.also_adds))}
        for box in marks.keys() & {box for edit in teaching for box in edit.also_removes}:
            marks[box] = replace(marks[box], is_removed=True)
        for edit in edits:
            marks.pop(edit.replaces or (0, 0, 0, 0), None)
            if edit.adds:
                marks[edit.adds.box] = edit.adds
            elif edit.removes and edit.removes.score is None:
                marks.pop(edit.removes.box, None)
            elif edit.removes:
                marks[edit.removes.box] = replace(edit.removes, is_removed=True)
        found = {mark.box for mark in self.found}
        return [mark for mark in marks.values() if mark.box in found or self.is_in_zone(mark.box)]

    def is_taken_back(self, edit: Edit) -> bool:
        """Says whether a later click has reversed it."""
        later = self.live_edits[self.live_edits.index(edit) + 1 :] if edit in self.live_edits else []
        if edit.removes:
            return bool(_nearest(edit.removes.box, [own.adds.box for own in later if own.adds]))
        return any(own.removes and own.removes == edit.adds for own in later)

    def is_in_zone(self, box: Box) -> bool:
        centre = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
        return not self.zone or bool(Outline(self.zone).contains_point(centre))

    @functools.cached_property
    def kept(self) -> list[Mark]:
        return [mark for mark in self.marks if not mark.is_removed]

    @property
    def number(self) -> int:
        """A baseline's boxes are not the objects that it counted."""
        return max(0, self.row["count"] + len(self.kept) - len({mark.box for mark in self.found}))

    @functools.cached_property
    def stamp(self) -> str:
        return hashlib.sha256(msgspec.json.encode(sorted(tuple(map(float, own.box)) for own in self.kept))).hexdigest()

    @property
    def is_checked(self) -> bool:
        return bool(self.confirmed) and self.confirmed == self.stamp

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys([*self.row["subject"].split(", "), *(mark.label for mark in self.kept)]))

    def by_kind(self) -> dict[str, int]:
        labels = [mark.label for mark in self.kept]
        return {kind: labels.count(kind) if len(self.kinds) > 1 else self.number for kind in self.kinds}

    def mark_at(self, x: float, y: float, label: str, size: tuple[int, int]) -> Mark:
        """Returns a mark as large as the others of its kind. At an edge it is smaller, so that its centre stays."""
        sized = [mark for mark in self.kept if not mark.is_point]
        boxes = [mark.box for mark in sized if mark.label == label] or [mark.box for mark in sized]
        unknown = _UNKNOWN_SIDE * (size[0] * size[1]) ** 0.5
        sides = np.array([statistics.median([b[n + 2] - b[n] for b in boxes] or [unknown]) for n in (0, 1)])
        centre = np.clip((x, y), 1, np.subtract(size, 1))
        reach = np.minimum(sides / 2, np.minimum(centre, size - centre) + (sides / 4 if boxes else 0))
        return Mark(clipped((*(centre - reach), *(centre + reach)), size), label, is_point=not boxes)

    def with_edit(self, edit: Edit) -> Self:
        """Adds it, or replaces the one with its id."""
        return replace(self, edits=tuple(({own.id: own for own in self.edits} | {edit.id: edit}).values()))

    def with_edits_of(self, earlier: Self) -> Self:
        """Keeps a person's corrections under a new count. Each takes the place of the box that is found for it."""
        edits, found, kept = [], [mark.box for mark in self.found], [mark.box for mark in earlier.kept]
        for edit in earlier.edits:
            # Where a second box on one object was removed, or an added one, the model's box for the object stays.
            is_gone = edit.removes and edit.removes.score is not None and not _nearest(edit.removes.box, kept)
            mark = edit.removes if is_gone else None if earlier.is_taken_back(edit) else edit.adds
            also_adds = tuple(own for own in edit.also_adds if not _nearest(own.box, found))
            also_removes = tuple(_nearest(box, found) or box for box in edit.also_removes)
            replaces = _nearest(mark.box, found) if mark else None
            edits.append(replace(edit, replaces=replaces, also_adds=also_adds, also_removes=also_removes))
        return replace(self, edits=tuple(edits))

    def named(self, subject: str, question: str) -> Self:
        """Gives a name to things that were counted from examples alone."""

        def renamed(mark: Any) -> Any:
            return mark and replace(mark, label=subject)

        edits = (
            replace(e, adds=renamed(e.adds), removes=renamed(e.removes), also_adds=tuple(map(renamed, e.also_adds)))
            for e in self.edits
        )
        row = self.row if "error" in self.row else self.row | {"subject": subject, "question": question}
        return replace(self, row=row, classes={}, found=tuple(map(renamed, self.found)), edits=tuple(edits))


def clipped(box: Any, size: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = np.clip(box, 0, size * 2).astype(float).round(2).tolist()
    return x0, y0, x1, y1


def _nearest(box: Box, others: list[Box]) -> Box | None:
    own, rest = np.reshape(box, (2, 2)), np.reshape(others, (-1, 2, 2))
    gaps = np.linalg.norm((rest.sum(axis=1) - own.sum(axis=0)) / (np.ptp(rest, axis=1) + np.ptp(own, axis=0)), axis=1)
    return others[int(np.argmin(gaps))] if gaps.min(initial=np.inf) < _SAME else None
