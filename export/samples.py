"""A request for each signature, with the Python model's answer to it. They check an export, and warm up a server."""

import dataclasses
import io
from typing import Any, cast

import numpy as np
from PIL import Image, ImageDraw

from tfcount.captioning.inference import LoadedCaptioner
from tfcount.counting.inference import LoadedCounter

_SIZE = (480, 360)
_BALLS = (("red", 90, 250, 60), ("royalblue", 250, 270, 45), ("gold", 390, 230, 52))
_BALL_BOXES = [(x - radius, y - radius, x + radius, y + radius) for _, x, y, radius in _BALLS]
_ZONE = "[[0, 150], [320, 360]]"
_QUESTIONS = ("How many balls are there?", "dogs")


@dataclasses.dataclass(frozen=True)
class Sample:
    """`answers` has the count or the caption of each row, and `boxes` its boxes, which `scale` takes to pixels."""

    inputs: dict[str, np.ndarray]
    answers: list[Any]
    boxes: list[list[list[float]]]
    scale: tuple[int, ...] = (1, 1, 1, 1)


def for_counter(counter: LoadedCounter, max_count: int | None, zoom: str | int = "auto") -> dict[str, Sample]:
    photograph = _photograph()
    takes_photographs = counter.model.takes_photographs
    given = None if takes_photographs and not counter.model.config.is_blind else _regions(counter)
    results = counter.count(photograph, _QUESTIONS, max_count=max_count, regions=given, zoom=zoom)
    counts, boxes = [result.count for result in results], [result.boxes for result in results]
    image, question = _strings([photograph]), _strings([_QUESTIONS[0]])
    regions = given or counter.regions(photograph)
    whole = counter.count(photograph, _QUESTIONS[0], max_count=max_count, regions=given, zoom="off")
    samples = {"from_regions": Sample({**regions, "question": question}, [whole.count], [whole.boxes], _SIZE * 2)}
    if not takes_photographs:
        return samples
    if counter.model.config.is_tiled:
        samples["guided"] = _guided(counter, photograph, max_count, zoom)
    return {
        "serving_default": Sample({"image_bytes": image, "question": question}, counts[:1], boxes[:1]),
        "many_questions": Sample({"image_bytes": image, "questions": _strings([_QUESTIONS])}, counts, boxes),
        **samples,
    }


def _guided(counter: LoadedCounter, photograph: bytes, max_count: int | None, zoom: str | int) -> Sample:
    examples = np.reshape(_BALL_BOXES[:1] if cast(Any, counter.model).matcher else (), (-1, 4)).astype(np.float32)
    result = counter.count(photograph, _QUESTIONS[0], max_count=max_count, zoom=zoom, examples=examples, zone=_ZONE)
    texts = {"image_bytes": photograph, "question": _QUESTIONS[0], "examples_from": b"", "zone": _ZONE}
    boxes = {"examples": np.pad(examples, ((0, 1), (0, 0)))[None], "counter_examples": np.zeros((1, 1, 4), np.float32)}
    return Sample({name: _strings([own]) for name, own in texts.items()} | boxes, [result.count], [result.boxes])


def _regions(counter: LoadedCounter) -> dict[str, np.ndarray]:
    """The balls' boxes with made-up features, for a model that makes no regions itself."""
    features = np.random.default_rng(0).random((1, len(_BALL_BOXES), counter.model.feature_width), np.float32)
    boxes = np.divide([_BALL_BOXES], _SIZE * 2).astype(np.float32)
    return {"features": features, "boxes": boxes, "region_mask": np.ones(boxes.shape[:2], bool)}


def for_captioner(captioner: LoadedCaptioner, beam: int | None) -> dict[str, Sample]:
    photograph, proposals = _photograph(), _BALL_BOXES if captioner.model.config.regions == "proposals" else None
    result = captioner.caption(photograph, beam=beam, proposals=proposals)
    regions = captioner.regions(photograph, proposals=proposals)
    if not captioner.model.head.takes_code:
        del regions["image_code"]
    expected = [result.caption.encode()], [[word.box for word in result.words]]
    samples = {"from_regions": Sample(regions, *expected, _SIZE * 2)}
    from_photographs = {"serving_default": Sample({"image_bytes": _strings([photograph])}, *expected)}
    return samples if proposals else from_photographs | samples


def _photograph() -> bytes:
    """Three balls on grass, as a JPEG that is stored on its side."""
    image, file, exif = Image.new("RGB", _SIZE, "skyblue"), io.BytesIO(), Image.Exif()
    canvas = ImageDraw.Draw(image)
    canvas.rectangle((0, 150, *_SIZE), "forestgreen")
    for colour, x, y, radius in _BALLS:
        canvas.circle((x, y), radius, colour)
        canvas.circle((x - radius / 3, y - radius / 3), radius / 6, "white")
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(file, "JPEG", exif=exif)
    return file.getvalue()


def _strings(values: Any) -> np.ndarray:
    return np.array(values, object)
