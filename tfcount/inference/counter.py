"""Answers questions about photographs with a loaded counter."""

import numbers
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from tfcount._types import Tensor
from tfcount.errors import QuestionError
from tfcount.images.decode import ImageLike, read_image
from tfcount.models.counter import Counter
from tfcount.models.stages import Stages
from tfcount.results import CountResult
from tfcount.text.subject import understand


class LoadedCounter:
    """Answers counting questions. An image is a path, bytes, a file, a Pillow image, or an RGB array.

    The last image's encoding is kept, so further questions about it are quick.

    Attributes:
        model: The Keras model.
    """

    def __init__(self, model: Counter) -> None:
        self.model = model
        self._stages = Stages(model)
        self._last_image: tuple[np.ndarray, dict[str, Tensor]] | None = None

    @overload
    def count(self, image: ImageLike, question: str, *, max_count: int | None = None) -> CountResult: ...  # type: ignore[overload-overlap]

    @overload
    def count(
        self, image: ImageLike, question: Sequence[str], *, max_count: int | None = None
    ) -> list[CountResult]: ...

    def count(
        self, image: ImageLike, question: str | Sequence[str], *, max_count: int | None = None
    ) -> CountResult | list[CountResult]:
        """Answers one question, or a list of them.

        Args:
            image: The photograph.
            question: "How many dogs are there?", "count the dogs", or just "dogs".
            max_count: Where to stop counting. Defaults to the model's limit.

        Raises:
            ImageError: The image cannot be read.
            QuestionError: A question does not ask for a count of something.
        """
        if max_count is not None and (not isinstance(max_count, numbers.Integral) or max_count < 1):
            raise ValueError(f"max_count must be a whole number, at least 1, not {max_count!r}.")
        questions: list[Any] = list(question) if isinstance(question, list | tuple) else [question]
        readings = [_understand(text) for text in questions]
        pixels, patches = self._encode(image)
        results = []
        for text, (subject, ignored) in zip(questions, readings, strict=True):
            outputs = self._stages.count(patches, self._stages.queries(subject), max_count and int(max_count))
            count = int(outputs["count"].numpy()[0])
            boxes = outputs["boxes"].numpy()[0, :count].astype(float) * np.tile(pixels.shape[1::-1], 2)
            scores = outputs["scores"].numpy()[0, :count].astype(float)
            capped = bool(outputs["capped"].numpy()[0])
            results.append(
                CountResult(
                    text, subject, ignored, count, boxes.round(2).tolist(), scores.round(4).tolist(), capped, pixels
                )
            )
        return results[0] if isinstance(question, str) else results

    def regions(self, image: ImageLike, question: str | None = None) -> dict[str, np.ndarray]:
        """The regions that the model would choose among, best first, as a batch of one for `tfcount.layers`.

        Without a question, they are all of the image's patches, with `features`, `boxes` and `region_mask` alone.
        That is what an export's `from_regions` takes.

        Returns:
            features: `(1, N, D)`, the backbone's features of each region.
            evidence: `(1, N, E)`, a few numbers on how well each region fits the subject, whatever the subject is.
            boxes: `(1, N, 4)`, `[x0, y0, x1, y1]` in 0-1.
            region_mask: `(1, N)`.
            question: `(1, Q)`, the subject as a vector.
        """
        if question is None:
            _, patches = self._encode(image)
            features, boxes = patches["features"].numpy(), patches["boxes"].numpy()
            return {"features": features, "boxes": boxes, "region_mask": np.ones(boxes.shape[:2], bool)}
        subject, _ = _understand(question)
        regions = self._stages.select_regions(self._encode(image)[1], self._stages.queries(subject))
        return {name: regions[name].numpy() for name in ("features", "evidence", "boxes", "region_mask", "question")}

    def _encode(self, image: ImageLike) -> tuple[np.ndarray, dict[str, Tensor]]:
        pixels, last = read_image(image), self._last_image
        if last is None or not np.array_equal(last[0], pixels):
            last = self._last_image = pixels, self._stages.describe_patches(self._stages.features(pixels))
        return last


def _understand(question: object) -> tuple[str, str]:
    if not isinstance(question, str):
        raise QuestionError(f"A question must be a string, not {type(question).__name__}.")
    return understand(question)
