import dataclasses
import io
import json
import os

import numpy as np
import pytest
from PIL import Image

import tfcount
from tests.support import jpegs
from tfcount.backbones.batches import BatchedEncoder
from tfcount.backbones.owlvit import ImageTower
from tfcount.images import decode, last_file
from tfcount.layers import IRLC, RegionScorer


@pytest.fixture(scope="module")
def loaded(subject_model):
    return tfcount.load(subject_model)


def test_every_form_of_an_image_gives_one_result(loaded, photos):
    path = photos / "0.png"
    with Image.open(path) as image:
        results = [
            loaded.count(form, "dogs")
            for form in (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), image, np.array(image))
        ]
    assert all(result == results[0] for result in results)


def test_result(loaded, photos):
    result = loaded.count(photos / "9.png", "How many dogs are on the sofa?")
    assert (str(result), result.ignored, len(result.boxes), len(result.scores)) == (
        "dog: at least 4",
        "on the sofa",
        4,
        4,
    )
    assert all(0 <= x0 < x1 <= 69 and 0 <= y0 < y1 <= 40 for x0, y0, x1, y1 in result.boxes)
    assert json.loads(json.dumps(dataclasses.asdict(result)))["boxes"] == result.boxes
    assert Image.open(io.BytesIO(result._repr_png_())).size == result.draw().size
    assert result.draw().width == 69


def test_the_limit_can_be_lowered_and_raised(loaded, photos):
    usual, low, high, huge = (loaded.count(photos / "0.png", "dogs", max_count=n) for n in (None, 2, 12, 10**9))
    assert (low.boxes, low.capped) == (usual.boxes[:2], True)
    assert (high.count, high.capped) == (12, True)
    assert huge.count == loaded.model.backbone.num_patches


def test_an_image_is_encoded_once_and_never_mistaken_for_another(loaded, monkeypatch):
    encodings, encode = [], BatchedEncoder.each
    monkeypatch.setattr(BatchedEncoder, "each", lambda *arguments: encodings.append(1) or encode(*arguments))
    pixels = np.random.default_rng(1).integers(256, size=(30, 30, 3), dtype=np.uint8)
    dogs, cats = loaded.count(pixels, ["dogs", "cats"])
    assert (loaded.count(pixels, "cats"), len(encodings)) == (cats, 1)
    pixels[:15] = 0
    assert loaded.count(pixels, "dogs") != dogs


def test_a_file_is_decoded_once_until_its_content_changes(loaded, photos, tmp_path, monkeypatch):
    path, decoded, read = tmp_path / "photo.bmp", [], last_file.Photograph.read
    monkeypatch.setattr(last_file.Photograph, "read", lambda *arguments: decoded.append(1) or read(*arguments))
    pixels = np.array(Image.open(photos / "0.png"))
    Image.fromarray(pixels).save(path)
    first, status = loaded.count(path, "dogs"), path.stat()
    assert (loaded.count(path, "dogs"), len(decoded)) == (first, 1)
    Image.fromarray(~pixels).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert loaded.count(path, "dogs") == loaded.count(~pixels, "dogs") != first
    path.write_bytes(b"BM")
    with pytest.raises(tfcount.ImageError, match=r"photo\.bmp"):
        loaded.count(path, "dogs")


def test_a_large_jpeg_is_counted_without_all_its_pixels_and_drawn_with_them(loaded, monkeypatch):
    content, widths, rgb = jpegs.ramps(2000, 3000, orientation=6), [], decode._rgb
    expected = loaded.count(decode.read_image(content), "dogs", zoom="off")
    monkeypatch.setattr(decode, "_rgb", lambda image: widths.append(image.width) or rgb(image))
    result = loaded.count(content, "dogs", zoom="off")
    assert widths == [1500] and result.count == expected.count > 0
    np.testing.assert_allclose(sorted(result.boxes), sorted(expected.boxes), atol=15)
    assert result.draw().width == 3000


@pytest.mark.no_shortcuts
def test_a_new_size_of_image_is_not_traced_again(loaded, photos, monkeypatch):
    loaded.count(photos / "0.png", "dogs")
    monkeypatch.setattr(ImageTower, "call", None)
    assert loaded.count(np.zeros((1, 700, 3), np.uint8), "very large spotted dogs").count == 4


def test_regions_feed_the_public_layers(loaded, photos):
    regions = loaded.regions(photos / "0.png", "dogs")
    scores = RegionScorer(4)(regions["evidence"], regions["question"], regions["region_mask"])
    outputs = IRLC()(scores, regions["question"], regions["features"], regions["boxes"], regions["region_mask"])
    assert outputs["weights"].shape == (1, 8)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"question": "Who is this?"}, tfcount.QuestionError),
        ({"question": None}, tfcount.QuestionError),
        ({"image": "missing.jpg"}, tfcount.ImageError),
        ({"max_count": 0}, ValueError),
    ],
)
def test_bad_arguments(loaded, photos, arguments, error):
    with pytest.raises(error):
        loaded.count(**{"image": photos / "0.png", "question": "dogs"} | arguments)


def test_many_photographs_get_the_answers_that_each_does_alone(tiny_model, photos):
    counter, files = tfcount.load(tiny_model), [photos / f"{number}.png" for number in (0, 1, 1, 2)]
    arrays = [np.asarray(Image.open(photos / f"{number}.png"))[:, :60] for number in (3, 4)]

    def images():
        yield from files
        frame = np.empty_like(arrays[0])
        for frame[:] in arrays:  # As a video's reader gives them
            yield frame
        yield from (files[0], photos / "missing.png")

    answers, alone = counter.count_each(images(), "dogs"), [*files, *arrays, files[0]]
    found = [next(answers) for _ in alone]
    with pytest.raises(tfcount.ImageError, match=r"missing\.png"):
        next(answers)
    assert found == [counter.count(image, "dogs") for image in alone] and found[4] != found[5]
