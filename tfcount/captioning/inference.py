"""Describes photographs with a loaded captioner."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfcount.captioning import counter_check
from tfcount.captioning.config import check_search
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.model import Captioner
from tfcount.errors import ImageError, TfcountError
from tfcount.images import edge_boxes
from tfcount.images.decode import ImageLike
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
from tfcount.results import CaptionResult, CaptionWord, CheckedCaption, CheckedWord
from tfcount.text.noun_forms import CountableNouns


class LoadedCaptioner:
    """Captions photographs. An image is a path, bytes, a file, a Pillow image, or an RGB array.

    Attributes:
        model: The Keras model. Of an ensemble, the first. Called directly, it computes in float32.
        precision: What its backbone multiplies in: "float32", "int8", "bfloat16" or "float16".
    """

    def __init__(
        self,
        members: Sequence[Captioner],
        load_counter: Callable[[], counter_check.Verifier] | None = None,
        *,
        precision: str | None = None,
        ahead: ReadAhead | None = None,
    ) -> None:
        """`load_counter` is called at the first caption that is checked. `ahead` is as in `LoadedCounter`."""
        self.model = members[0]
        self._ensemble = Ensemble(members, precision, ahead)
        self._load_counter = load_counter and functools.cache(load_counter)
        self.precision = self._ensemble.precisions[0]

    def caption(
        self,
        image: ImageLike,
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        proposals: ArrayLike | None = None,
        check: bool = False,
    ) -> CaptionResult:
        """Writes a caption, and says where each word came from.

        Args:
            image: The photograph.
            beam: The width of the search. 1 is greedy. Defaults to the model's.
            length_penalty: Captions are ranked by `log p / length ** length_penalty`. Defaults to the model's.
            proposals: For a model that attends to object proposals: `[x0, y0, x1, y1]` boxes in pixels of the upright
                image, best first. Defaults to those of EdgeBoxes.
            check: Whether the shipped counter checks the things that the caption names, and their numbers. The result
                is then a `CheckedCaption`.

        Raises:
            ImageError: The image cannot be read, or the proposals do not fit it.
        """
        check_search(beam, length_penalty)
        photograph = Photograph.read(image)
        boxes = self._proposals(photograph, proposals)
        encodings, size = self._ensemble.encode(photograph), np.tile(photograph.size, 2)

        def search(redirects: np.ndarray | None = None) -> counter_check.Row:
            found = self._ensemble.search(encodings, boxes, beam and int(beam), length_penalty, redirects)
            return tf.nest.map_structure(lambda values: values.numpy()[0], found)

        row = first = search()
        if check:
            if not (load_counter := self._load_counter):
                raise TfcountError("check=True needs a captioner from tfcount.load, which brings the counter.")
            verify = functools.cache(lambda noun: load_counter()(photograph, noun))
            checker = counter_check.Check(verify, self.model.head.vocabulary, self._nouns)
            row, answered = checker.corrected(first, search)
        texts, weights = counter_check.words_of(row), row["weights"].astype(float).round(4).tolist()
        columns = list(zip(texts, (row["boxes"].astype(float) * size).round(2).tolist(), weights, strict=False))
        caption, score = " ".join(texts), round(float(row["score"]), 4)
        unsure = bool(row["unsure"]) if "unsure" in row else None
        shown = photograph, (row["region_boxes"], row["attention"][: len(texts)])
        if not check:
            return CaptionResult(caption, score, [CaptionWord(*values) for values in columns], *shown, unsure=unsure)
        counted = checker.boxes_by_place(texts)
        words: list[CaptionWord] = [CheckedWord(*values, counted.get(n, [])) for n, values in enumerate(columns)]
        changes = first["caption"].decode(), list(map(str, answered))
        return CheckedCaption(caption, score, words, *shown, *changes, unsure=unsure)

    def regions(self, image: ImageLike, *, proposals: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """The regions that the model attends to, as a batch of one for `tfcount.layers`.

        Returns:
            features: `(1, N, D)`, the backbone's features of each region.
            boxes: `(1, N, 4)`, `[x0, y0, x1, y1]` in 0-1.
            region_mask: `(1, N)`.
            image_code: `(1, K)`, the backbone's summary of the image or the mean of the regions, as the config says.
        """
        photograph = Photograph.read(image)
        encoding, boxes = self._ensemble.encode(photograph)[0], self._proposals(photograph, proposals)
        boxes = None if boxes is None else boxes[:, : self.model.config.num_regions]
        return {name: np.asarray(v) for name, v in self.model.head.regions({**encoding, "proposals": boxes}).items()}

    def _proposals(self, photograph: Photograph, given: ArrayLike | None) -> np.ndarray | None:
        if not (number := self._ensemble.num_proposals):
            if given is not None:
                raise ValueError(f"This model's regions are not proposals but a {self.model.config.regions}.")
            return None
        if given is None:
            return edge_boxes.pad(self._edge_boxes(np.asarray(photograph), number), number)[None]
        try:
            return edge_boxes.pad(edge_boxes.from_pixels(given, *photograph.size), number)[None]
        except ValueError as error:
            raise ImageError(str(error)) from None

    @functools.cached_property
    def _nouns(self) -> CountableNouns:
        nouns = self.model.arguments()["nouns"]
        return CountableNouns(nouns["names"], nouns["others"]) if nouns else CountableNouns()

    @functools.cached_property
    def _edge_boxes(self) -> edge_boxes.EdgeBoxes:
        configs = (member.config for member in self._ensemble.members)
        return edge_boxes.EdgeBoxes(next(config.edge_model for config in configs if config.regions == "proposals"))
