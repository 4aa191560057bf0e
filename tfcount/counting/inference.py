"""Answers questions about photographs with a loaded counter."""

import dataclasses
import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from tfcount.counting.config import check_limit, parse_zoom
from tfcount.counting.counter import NEEDS_REGIONS, Counter
from tfcount.counting.stages import Answer, Stages
from tfcount.counting.tile_source import TileSource
from tfcount.errors import QuestionError, TfcountError
from tfcount.formats.guides import LIKE_THESE, Guides
from tfcount.images.decode import ImageLike
from tfcount.images.last_file import LastFile
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
from tfcount.results import CountResult
from tfcount.text import whole_question
from tfcount.types import PathLike, Regions

_QUESTIONS_WARNED, _QUESTIONS_AHEAD = 4096, 64

_log = logging.getLogger(__name__)


class _Options(TypedDict, total=False):
    max_count: int | None
    regions: Mapping[str, ArrayLike] | None
    zoom: str | int
    on_progress: Callable[[int, int], object] | None
    examples: ArrayLike | None
    counter_examples: ArrayLike | None
    examples_from: ImageLike | None
    zone: ArrayLike | None


@dataclasses.dataclass
class _Seen:
    """A photograph, with what the backbones have made of it so far."""

    photograph: Photograph
    whole: Any = None
    encoded: dict[Any, Any] = dataclasses.field(default_factory=dict)

    @staticmethod
    def of(photograph: Photograph, last: "_Seen | None") -> "_Seen":
        return last if last and last.photograph.has_views_of(photograph) else _Seen(photograph)

    def tiles(self, zoom: int = 0, on_progress: Callable[[int, int], object] | None = None) -> TileSource:
        return TileSource(self.photograph.size, lambda: self.photograph, zoom, on_progress, self.encoded)


class LoadedCounter:
    """Answers counting questions. An image is a path, bytes, a file, a Pillow image, or an RGB array.

    The last image's encoding is kept, so further questions about it are quick. Words that it does not read are logged
    as a warning, once for each question.

    Attributes:
        model: The Keras model. Called directly, it computes in float32.
        precision: What the backbone multiplies in: "float32", "int8", "bfloat16" or "float16".
    """

    def __init__(
        self,
        model: Counter[Any],
        *,
        is_short_lived: bool = False,
        precision: str | None = None,
        ahead: ReadAhead | None = None,
    ) -> None:
        """The first count gets everything ready for later ones, unless this `is_short_lived`.

        If the caller reads its photographs with `ahead`, they go through the backbone in batches.
        """
        self.model, self._is_short_lived = model, is_short_lived
        self._stages, self._reader = Stages.of(model, precision), LastFile()
        self.precision = self._stages.precision
        self._stages.features.follow(ahead)
        self._backbone_version = model.backbone.version if model.backbone else 0
        self._last_image: _Seen | None = None
        self._last_source: _Seen | None = None
        self._source_reader = LastFile()
        self._warn = functools.lru_cache(_QUESTIONS_WARNED)(self._warn_of_wording)  # Once for each question

    @overload
    def count(self, image: ImageLike, question: str | None = None, **options: Unpack[_Options]) -> CountResult: ...  # type: ignore[overload-overlap]
    @overload
    def count(self, image: ImageLike, question: Sequence[str], **options: Unpack[_Options]) -> list[CountResult]: ...
    def count(
        self,
        image: ImageLike,
        question: str | Sequence[str] | None = None,
        *,
        max_count: int | None = None,
        regions: Mapping[str, ArrayLike] | None = None,
        zoom: str | int = "auto",
        on_progress: Callable[[int, int], object] | None = None,
        examples: ArrayLike | None = None,
        counter_examples: ArrayLike | None = None,
        examples_from: ImageLike | None = None,
        zone: ArrayLike | None = None,
    ) -> CountResult | list[CountResult]:
        """Answers one question, or a list of them.

        Args:
            image: The photograph.
            question: "How many dogs are there?", "count the dogs", or just "dogs". With `examples` it may be left out.
            max_count: Where to stop counting. Defaults to the model's limit.
            regions: The image's `features (N, D)` and `boxes (N, 4)` in 0-1, which a model that was trained on feature
                files needs. What `regions` returns will do too. They are counted as one tile.
            zoom: "auto" cuts tiles where it needs to, "off" never does, and a number N cuts N by N tiles.
            on_progress: Is told, before each tile, how many are done and how many are known to be needed.
            examples: Boxes `[x0, y0, x1, y1]` around some of the things to count, which then decide what is counted
                and at what scale. Like the next three, they are in pixels of the upright photograph, or all in 0-1.
            counter_examples: Boxes around things that look alike, and are not to be counted.
            examples_from: The photograph that those boxes are in, if it is another.
            zone: `[[x, y], ...]`: a polygon, or two corners of a rectangle. An object counts if its centre is inside.

        Raises:
            ImageError: The image cannot be read.
            QuestionError: A question does not ask for a count of something, or a box or the zone is unusable.
        """
        check_limit(max_count)
        parts = parse_zoom(zoom, self.model.config)
        (guides := Guides.of(examples, counter_examples, examples_from, zone)).check()
        if question is None and not guides.examples:
            raise QuestionError("Give a question, or examples of what to count.")
        is_list = isinstance(question, list | tuple)
        questions: list[Any] = list(question or ()) if is_list else [LIKE_THESE if question is None else question]
        for text in questions:
            self._understand(text)
        limit = max_count and int(max_count)
        if regions is not None:
            if guides:
                raise QuestionError("Examples and a zone need the photograph's own features. Leave out regions.")
            photograph, described = self._reader.read(image), self._given(regions)
            answers = [self._stages.answer(described, text, limit) for text in questions]
        elif guides:
            photograph, source = (seen := self._see(image)).photograph, self._source(examples_from)
            tiles = seen.tiles(parts, on_progress)
            source_tiles = source.tiles() if source and not source.photograph.has_pixels_of(photograph) else None
            answers = [self._stages.guided(seen.whole, text, limit, tiles, guides, source_tiles) for text in questions]
        else:
            photograph = (seen := self._encode(image, lambda: self._prepare(questions, limit))).photograph
            answers = []
            for at, text in enumerate(questions):
                self._stages.expect(questions[at : at + _QUESTIONS_AHEAD])
                answers.append(self._stages.answer(seen.whole, text, limit, seen.tiles(parts, on_progress)))
        results = [result_of(*pair, photograph, guides) for pair in zip(questions, answers, strict=True)]
        for result in results:
            self._warn(result.question, result.subject, result.ignored)
        return results if is_list else results[0]

    def count_each(
        self, images: Iterable[ImageLike], question: str | None = None, **options: Unpack[_Options]
    ) -> Iterator[CountResult]:
        """Yields the answer to one question for each of many photographs, as `count` would give it.

        Of files, the next are decoded meanwhile, and on a GPU they go through the backbone in batches. Only a few
        are held at a time, so `images` may be a generator of any length. `options` are those of `count`.

        Raises:
            ImageError: An image cannot be read. All before it have been answered.
            QuestionError: As in `count`.
        """
        if isinstance(images, str | bytes | os.PathLike):
            raise TypeError("images must be a list of photographs. `count` takes one.")
        return self._each(images, question, options)

    def _each(self, images: Iterable[ImageLike], question: str | None, options: _Options) -> Iterator[CountResult]:
        for are_files, run in itertools.groupby(images, lambda image: isinstance(image, str | os.PathLike)):
            if not are_files:  # They are not taken ahead, since a video's reader may fill one array again and again.
                yield from (self.count(image, question, **options) for image in run)
                continue
            coming, due = itertools.tee(cast(Iterator[PathLike], run))
            self._stages.features.follow(ahead := ReadAhead(coming))
            try:
                yield from (self.count(ahead.read(file), question, **options) for file in due)
            finally:
                self._stages.features.follow(None)

    def regions(self, image: ImageLike, question: str | None = None) -> dict[str, np.ndarray]:
        """The regions that the model would choose among, best first, as a batch of one for `tfcount.layers`.

        Without a question, they are all of the image's patches, with `features`, `boxes` and `region_mask` alone.
        That is what an export's `from_regions` takes. The counting paper's models give those three for their object
        proposals, whatever the question.

        Returns:
            features: `(1, N, D)`, the backbone's features of each region.
            evidence: `(1, N, E)`, a few numbers on how well each region fits the subject, whatever the subject is.
            boxes: `(1, N, 4)`, `[x0, y0, x1, y1]` in 0-1.
            region_mask: `(1, N)`.
            question: `(1, Q)`, the subject as a vector.
        """
        queries = None if question is None else lambda: self._stages.subject_queries(self._subject(question))
        regions = self.model.offered_regions(self._encode(image).whole, queries)
        names = ("features", "evidence", "boxes", "region_mask", "question")
        return {name: regions[name].numpy() for name in names if name in regions}

    def _warn_of_wording(self, question: str, subject: str, ignored: str) -> None:
        if whole_question.looks_foreign(question):
            _log.warning('"%s" does not look like English, so its count is a guess. Ask in English.', question)
        elif ignored:
            _log.warning('Ignored "%s": %s.', ignored, self.model.config.why_ignored(subject))

    def _prepare(self, questions: Sequence[str], max_count: int | None) -> None:
        for question in questions:
            self._stages.prepare(question)
        if not self._is_short_lived:
            self._stages.rehearse(max_count)

    def _subject(self, question: str) -> str:
        """A list's regions are its first kind's."""
        return self._understand(question)["subject"].partition(", ")[0]

    def _see(self, image: ImageLike) -> _Seen:
        if not self.model.takes_photographs:
            raise TfcountError(f"{NEEDS_REGIONS} Give them as regions=.")
        if self.model.backbone and self.model.backbone.version != self._backbone_version:
            self._stages, self._last_image = Stages.of(self.model, self.precision), None
            self._backbone_version = self.model.backbone.version
        self._last_image = _Seen.of(self._reader.read(image), self._last_image)
        return self._last_image

    def _source(self, image: ImageLike | None) -> _Seen | None:
        """The examples' photograph is kept apart, since it serves many others."""
        self._last_source = None if image is None else _Seen.of(self._source_reader.read(image), self._last_source)
        return self._last_source

    def _encode(self, image: ImageLike, first_time: Callable[[], None] | None = None) -> _Seen:
        """The first image waits for a compiler, which leaves Python free for `first_time`."""
        is_first = self._last_image is None
        if (seen := self._see(image)).whole is None:
            seen.whole = self._stages.describe(self._stages.features(seen.photograph, first_time if is_first else None))
        return seen

    def _given(self, regions: Mapping[str, ArrayLike]) -> Regions:
        if not isinstance(regions, Mapping) or not {"features", "boxes"} <= set(regions):
            raise ValueError('regions must be a dict with "features" and "boxes".')
        features, boxes = (np.asarray(regions[name], np.float32) for name in ("features", "boxes"))
        width, number = self.model.feature_width, boxes.size // 4
        if not number or (features.shape, boxes.shape) not in (
            ((*batch, number, width), (*batch, number, 4)) for batch in ((), (1,))
        ):
            raise ValueError(
                f"Expected features (N, {width}) and boxes (N, 4), not {features.shape} and {boxes.shape}."
            )
        is_real = np.reshape(regions.get("region_mask", np.ones(number)), boxes.shape[:-1]).astype(bool)
        features, boxes = features[is_real], boxes[is_real]
        if not (len(boxes) and np.isfinite(features).all() and np.all((boxes > -0.5) & (boxes < 1.5))):
            raise ValueError("There must be a region, features must be finite, and boxes in 0-1, not in pixels.")
        return self._stages.describe(features, boxes)

    def _understand(self, question: object) -> Mapping[str, str]:
        if not isinstance(question, str):
            raise QuestionError(f"A question must be a string, not {type(question).__name__}.")
        return self._stages.understand(question)


def result_of(question: str, answer: Answer, photograph: Photograph, guides: Guides | None = None) -> CountResult:
    boxes = (answer.boxes.astype(float) * np.tile(photograph.size, 2)).round(2).tolist()
    scores = answer.scores.astype(float).round(4).tolist()
    values = (question, answer.subject, answer.ignored, answer.count, boxes, scores, answer.capped)
    certainty = (answer.confidence and round(answer.confidence, 4), answer.low, answer.high)
    zone = guides.zone_in(photograph.size).tolist() if guides else []
    return CountResult(*values, photograph, not answer.is_picked, answer.steps, *certainty, answer.labels, zone)
