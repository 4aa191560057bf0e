"""Describes photographs with a loaded captioner."""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfcount.captioning.config import check_search
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.model import Captioner
from tfcount.errors import ImageError
from tfcount.images import edge_boxes
from tfcount.images.decode import ImageLike, read_image
from tfcount.results import CaptionResult, CaptionWord


class LoadedCaptioner:
    """Captions photographs. An image is a path, bytes, a file, a Pillow image, or an RGB array.

    Attributes:
        model: The Keras model. Of an ensemble, the first.
    """

    def __init__(self, members: Sequence[Captioner]) -> None:
        self.model = members[0]
        self._ensemble = Ensemble(members)

    def caption(
        self,
        image: ImageLike,
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        proposals: ArrayLike | None = None,
    ) -> CaptionResult:
        """Writes a caption, and says where each word came from.

        Args:
            image: The photograph.
            beam: The width of the search. 1 is greedy. Defaults to the model's.
            length_penalty: Captions are ranked by `log p / length ** length_penalty`. Defaults to the model's.
            proposals: For a model that attends to object proposals: `[x0, y0, x1, y1]` boxes in pixels of the upright
                image, best first. Defaults to those of EdgeBoxes.

        Raises:
            ImageError: The image cannot be read, or the proposals do not fit it.
        """
        check_search(beam, length_penalty)
        pixels = read_image(image)
        boxes = self._proposals(pixels, proposals)
        found = self._ensemble.search(self._ensemble.encode(pixels), boxes, beam and int(beam), length_penalty)
        row, size = tf.nest.map_structure(lambda values: values.numpy()[0], found), np.tile(pixels.shape[1::-1], 2)
        columns = (row["words"], (row["boxes"].astype(float) * size).round(2), row["weights"].astype(float).round(4))
        words = [
            CaptionWord(word.decode(), box.tolist(), float(weight)) for word, box, weight in zip(*columns, strict=True)
        ]
        attention = row["region_boxes"], row["attention"][: row["num_words"]]
        score = round(float(row["score"]), 4)
        return CaptionResult(row["caption"].decode(), score, words[: row["num_words"]], pixels, attention)

    def regions(self, image: ImageLike, *, proposals: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """The regions that the model attends to, as a batch of one for `tfcount.layers`.

        Returns:
            features: `(1, N, D)`, the backbone's features of each region.
            boxes: `(1, N, 4)`, `[x0, y0, x1, y1]` in 0-1.
            region_mask: `(1, N)`.
            image_code: `(1, K)`, the backbone's summary of the image or the mean of the regions, as the config says.
        """
        pixels = read_image(image)
        encoding, boxes = self._ensemble.encode(pixels)[0], self._proposals(pixels, proposals)
        boxes = None if boxes is None else boxes[:, : self.model.config.num_regions]
        return {name: np.asarray(v) for name, v in self.model.head.regions({**encoding, "proposals": boxes}).items()}

    def _proposals(self, pixels: np.ndarray, given: ArrayLike | None) -> np.ndarray | None:
        if not (number := self._ensemble.num_proposals):
            if given is not None:
                raise ValueError(f"This model's regions are not proposals but a {self.model.config.regions}.")
            return None
        if given is None:
            return edge_boxes.pad(self._edge_boxes(pixels, number), number)[None]
        try:
            return edge_boxes.pad(edge_boxes.from_pixels(given, pixels.shape[1], pixels.shape[0]), number)[None]
        except ValueError as error:
            raise ImageError(str(error)) from None

    @functools.cached_property
    def _edge_boxes(self) -> edge_boxes.EdgeBoxes:
        configs = (member.config for member in self._ensemble.members)
        return edge_boxes.EdgeBoxes(next(config.edge_model for config in configs if config.regions == "proposals"))
