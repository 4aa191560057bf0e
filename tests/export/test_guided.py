"""The signature `guided`, through the C++ loader."""

import io

import numpy as np
import pytest

import tfcount
from tests.export.conftest import strings
from tests.support import discs

IMAGE, BOXES = discs.picture({"red": 13, "white": 7}, seed=100)
OTHER = discs.picture({"red": 4, "white": 9}, seed=101)[0]
IMAGE.resize((2880, 2160)).save(LARGE := io.BytesIO(), "JPEG", quality=95)


def encoded(image):
    if isinstance(image, bytes):
        return image
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def request(rows):
    def boxes(name):
        return np.float32([[*row.get(name, ()), *[[7, 7, 7, 7]] * 3][:3] for row in rows])

    texts = {name: strings([row.get(name, "") for row in rows]) for name in ("question", "zone")}
    texts["image_bytes"] = strings([encoded(row.get("image", IMAGE)) for row in rows])
    texts["examples_from"] = strings([encoded(row["examples_from"]) if "examples_from" in row else b"" for row in rows])
    return "guided", texts | {name: boxes(name) for name in ("examples", "counter_examples")}


@pytest.mark.slow
def test_it_answers_as_python_does_and_a_bad_row_fails_alone(matching_model, tmp_path, serve):
    red = BOXES["red"]
    good = [
        {"examples": red[:2], "counter_examples": BOXES["white"][:1]},
        {"examples": red[:3], "question": "cherries", "zone": "[[0, 0], [200, 0], [100, 216]]"},
        {"examples": red[:2], "image": OTHER, "examples_from": IMAGE},
        {"question": "dogs", "zone": "0,0,0.5,1"},
        {"question": "dogs", "counter_examples": red[:1]},
        {"question": "dogs"},
        {"examples": np.multiply(red[:2], 10).tolist(), "image": LARGE.getvalue()},
        {"examples": red[:2], "image": LARGE.getvalue(), "examples_from": IMAGE},
    ]
    bad = {
        "lies outside the photograph": {"examples": [[280, 10, 320, 30]]},
        "a box has no area": {"examples": [[30, 10, 20, 40]]},
        "zone must be": {"examples": red[:1], "zone": "north"},
        "the zone has no area": {"examples": red[:1], "zone": "1,1,5,5,9,9"},
        "lists several": {"examples": red[:1], "question": "cats and dogs"},
    }
    (outputs,) = serve(tfcount.export_model(matching_model, tmp_path / "m").path, request([*good, *bad.values()]))
    counter = tfcount.load(matching_model, precision="float32")
    for at, row in enumerate(good):
        result = counter.count(**{"image": IMAGE} | row)
        assert [outputs[name][at] for name in ("count", "low", "high")] == [result.count, result.low, result.high]
        np.testing.assert_allclose(
            sorted(outputs["boxes"][at, : result.count].tolist()), sorted(result.boxes), atol=0.3
        )
    assert outputs["count"][[0, 2, 6, 7]].tolist() == [13, 4, 13, 13]
    for at, message in enumerate(bad, len(good)):
        assert message in outputs["error"][at].decode() and outputs["count"][at] == -1
