"""Plans scenes that labelled photographs lack: crops, crowded ones and empty ones."""

import bisect
import collections
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tfcount.counting.data.scenes import arrangements
from tfcount.counting.data.scenes.painting import WHOLE, Colour, Paste, Scene
from tfcount.errors import TfcountError
from tfcount.formats.examples import Box, Question
from tfcount.training import hold_out

_Item = TypeVar("_Item")

_EVERYTHING = "How many objects are there?"
# What a detector sees in a picture of nothing
_SEEN_IN_BLANKS = "objects clouds walls skies windows lights signs papers squares lines boards screens people".split()
_LEAST_VISIBLE = 0.4  # A crop counts an object of which it shows this share.
_SMALLEST_COPIED = 40  # In pixels
_SMALLEST_OBJECT = 7  # A blurred scene keeps this many pixels across an object.
_NEIGHBOURS = 40


class Planner:
    """Each of `KINDS` is a method that returns a new scene, and the photograph that it is named after.

    A scene is set aside for dev with that photograph. So its other sources have nearby split hashes, to limit leakage.
    """

    def __init__(self, questions: Sequence[Question], size_of: Callable[[str], Sequence[int]], seed: int) -> None:
        self._size_of, self._random = size_of, np.random.default_rng(seed)
        self._by_image, self._by_text = (collections.defaultdict[str, list[Question]](list) for _ in range(2))
        for question in sorted(questions, key=_lot):
            if question.has_places:
                self._by_image[question.image].append(question)
                self._by_text[question.text].append(question)
        self._present = {text: found for text, own in self._by_text.items() if (found := [q for q in own if q.count])}
        if not self._present:
            raise TfcountError("--augment needs labels with boxes or points, and these have counts alone.")
        self._all_present = [question for own in self._present.values() for question in own]

    def crops(self) -> tuple[str, Scene]:
        """A part of a photograph, like one of its tiles."""
        focus = self._located(self._choose(self._all_present))
        wanted = self._between(10, 200)
        side = float(np.clip(math.sqrt(wanted / focus.count), 0.08, 1)) if focus.count > 15 else self._between(0.4, 1)
        sides = np.minimum(side * np.exp(self._random.normal(0, 0.12, 2)), 1)
        corner = self._random.random(2) * (1 - sides)
        paste = Paste(focus.image, _box(corner, corner + sides), WHOLE, mirrored=self._chance(0.5))
        questions = self._shown([paste])
        return focus.image, Scene((paste,), questions, detail=self._detail(questions, 0.25))

    def mosaics(self) -> tuple[str, Scene]:
        """A grid of one photograph, or of several that were asked the same question."""
        focus = self._choose(self._present[self._choose(list(self._present))] + self._all_present[::200])
        across, down = (int(self._random.integers(least, 6)) for least in (2, 1))
        others = [focus] if self._chance(0.5) else self._near(focus, self._present[focus.text]) * 2
        others = others if len(others) == 1 else others + self._near(focus, self._by_text[focus.text])
        pastes = tuple(
            Paste(self._choose(others).image, WHOLE, (x / across, y / down, (x + 1) / across, (y + 1) / down))
            for x, y in np.ndindex(across, down)
        )
        return focus.image, Scene(pastes, self._shown(pastes))

    def copies(self) -> tuple[str, Scene]:
        """Up to hundreds of copies of a few objects of one class, sometimes mixed with those of another."""
        focus, cutouts = self._cutouts()
        kinds, is_mixed = [(focus.text, cutouts)], self._chance(0.25)
        if is_mixed and (other := self._cutouts(near=focus))[0].text != focus.text:
            kinds.append((other[0].text, other[1]))
        places, may_turn = arrangements.arrange(round(self._between(5, 200)), cutouts[0][2], self._random)
        outline: Any = "oval" if self._chance(0.75) else "rounded"
        pastes, boxes, share = [], collections.defaultdict(list), self._random.uniform(0.5, 0.9)
        if self._chance(0.35):  # A texture: a corner of the photograph that is too small to hold an object
            corner = self._random.random(2) * 0.94
            pastes.append(Paste(focus.image, _box(corner, corner + 0.06), WHOLE))
        for place in places:
            text, own = kinds[0 if self._chance(share) else -1]
            (image, window, _), angle = self._choose(own), float(self._random.normal(0, 35)) * may_turn
            brightness = float(np.exp(self._random.normal(0, 0.12)))
            pastes.append(Paste(image, window, place, outline, self._chance(0.5), angle, brightness))
            boxes[text].append(arrangements.turned(place, angle))
        if self._chance(0.3):
            boxes[_EVERYTHING] = [box for own in boxes.values() for box in own]
        asked = [Question("", text, len(own), boxes=tuple(own)) for text, own in boxes.items()]
        shown = {q.text for paste in pastes for q in self._by_image[paste.image] if q.count}
        asked += self._absent([text for text in self._by_text if text not in shown], 3)
        shades = (shade := self._shade(), shade if self._chance(0.5) else self._shade())
        return focus.image, Scene(tuple(pastes), tuple(asked), shades, self._between(1, 6), self._detail(asked, 0.6))

    def blanks(self) -> tuple[str, Scene]:
        """A flat colour, a fade or grain."""
        shades = (shade := self._shade(), shade if self._chance(0.7) else self._shade())
        texts = [f"How many {noun} are there?" for noun in _SEEN_IN_BLANKS]
        questions = (*self._absent(texts, 8), *self._absent(list(self._by_text), 4))
        noise = self._between(1, 60) * self._chance(0.3)
        return self._choose(self._all_present).image, Scene((), questions, shades, noise)

    def _shown(self, pastes: Sequence[Paste]) -> tuple[Question, ...]:
        """Returns the questions that every pasted photograph was asked, with the objects that the scene shows."""
        asked = [{q.text: self._located(q) for q in self._by_image[paste.image]} for paste in pastes]
        questions = []
        for text in (text for text in asked[0] if all(text in own for own in asked)):
            own = [(one[text], paste) for one, paste in zip(asked, pastes, strict=True)]
            moved = [box for question, paste in own for box in _moved(question, paste)]
            if any(question.points for question, _ in own):
                points = tuple(((x0 + x1) / 2, (y0 + y1) / 2) for x0, y0, x1, y1 in moved)
                questions.append(Question("", text, len(moved), points=points))
            else:
                questions.append(Question("", text, len(moved), boxes=tuple(moved)))
        return tuple(questions)

    def _cutouts(self, near: Question | None = None) -> tuple[Question, list[tuple[str, Box, float]]]:
        """Returns a few objects of one class that are large, whole and alone, each with its width over its height."""
        for _ in range(200):
            own = self._present[self._choose(list(self._present))]
            focus, found = self._choose(self._near(near, own, 3) if near else own), []
            for question in self._random.permutation(np.array(self._near(focus, own, 10), object))[:6]:
                boxes = np.reshape(self._located(question).boxes or (), (-1, 4))
                for box, size in zip(boxes, (boxes[:, 2:] - boxes[:, :2]) * self._size_of(question.image), strict=True):
                    is_whole = min(box[:2]) > 0.005 and max(box[2:]) < 0.995
                    if is_whole and min(size) >= _SMALLEST_COPIED and (_covered(boxes, box) > 0.3).sum() == 1:
                        found.append((question.image, _box(box[:2], box[2:]), float(size[0] / size[1])))
            if found:
                alike = [cutout for cutout in found if 2 / 3 < cutout[2] / found[0][2] < 3 / 2]
                return focus, alike[: self._random.integers(1, 7)]
        raise TfcountError(f"--augment=copies needs boxes of whole objects, at least {_SMALLEST_COPIED} pixels across.")

    def _absent(self, texts: Sequence[str], number: int) -> list[Question]:
        return [Question("", texts[at], 0, boxes=()) for at in self._random.permutation(len(texts))[:number]]

    def _detail(self, questions: Sequence[Question], chance: float) -> int:
        sides = [min(x1 - x0, y1 - y0) for question in questions for x0, y0, x1, y1 in question.boxes or ()]
        least = _SMALLEST_OBJECT / float(np.median(sides)) if sides else 200
        return round(max(least, self._between(64, 300))) if self._chance(chance) else 0

    def _shade(self) -> Colour:
        grey = self._choose([0, 255, 255, *self._random.integers(256, size=5)])
        tint = self._random.normal(0, self._choose([0, 0, 15, 80]), 3)
        return tuple(np.clip(grey + tint, 0, 255).astype(int).tolist())

    def _near(self, focus: Question, among: Sequence[Question], number: int = _NEIGHBOURS) -> list[Question]:
        at, reach = bisect.bisect_left(among, _lot(focus), key=_lot), max(1, min(number, len(among) // 25))
        return list(among[max(at - reach, 0) : at + reach])

    def _located(self, question: Question) -> Question:
        return question.located(self._size_of(question.image)) if question.marks else question

    def _choose(self, items: Sequence[_Item]) -> _Item:
        return items[int(self._random.integers(len(items)))]

    def _chance(self, probability: float) -> bool:
        return bool(self._random.random() < probability)

    def _between(self, low: float, high: float) -> float:
        """Draws evenly on a logarithmic scale."""
        return math.exp(self._random.uniform(math.log(low), math.log(high)))


KINDS: Mapping[str, Callable[[Planner], tuple[str, Scene]]] = {
    method.__name__: method for method in (Planner.crops, Planner.mosaics, Planner.copies, Planner.blanks)
}


def plan(planner: Planner, numbers: Mapping[str, int]) -> dict[str, Scene]:
    """Returns that many scenes of each kind, by their names."""
    scenes = {}
    for kind, number in numbers.items():
        for index in range(number):
            image, scene = KINDS[kind](planner)
            name = f"{image}{hold_out.MADE_FROM}{kind}-{index}"
            named = tuple(dataclasses.replace(question, image=name) for question in scene.questions)
            scenes[name] = dataclasses.replace(scene, questions=named)
    return scenes


def _moved(question: Question, paste: Paste) -> list[Box]:
    """Returns where the scene shows the question's objects. A point is a box without area."""
    boxes = np.reshape(question.boxes or [point * 2 for point in question.points or ()], (-1, 4))
    window, place = np.reshape(paste.window, (2, 2)), np.reshape(paste.place, (2, 2))
    is_inside = np.all((boxes[:, :2] >= window[0]) & (boxes[:, :2] <= window[1]), axis=1)
    shown = boxes[is_inside if question.points else _covered(boxes, window.ravel()) >= _LEAST_VISIBLE]
    corners = np.clip((shown.reshape(-1, 2, 2) - window[0]) / (window[1] - window[0]), 0, 1)
    if paste.mirrored:
        corners[..., 0] = 1 - corners[:, ::-1, 0]
    return [_box(*own) for own in place[0] + corners * (place[1] - place[0])]


def _covered(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Returns the share of each box that is inside the window."""
    shared = np.maximum(np.minimum(boxes[:, 2:], window[2:]) - np.maximum(boxes[:, :2], window[:2]), 0)
    return np.asarray(shared.prod(axis=1) / np.maximum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1), 1e-12))


def _box(start: np.ndarray, end: np.ndarray) -> Box:
    return float(start[0]), float(start[1]), min(float(end[0]), 1.0), min(float(end[1]), 1.0)


def _lot(question: Question) -> float:
    return hold_out.split_hash(question.image)
