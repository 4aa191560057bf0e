import concurrent.futures
import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tfcount.export import samples, signature_parts
from tfcount.export.counter_signatures import CounterSignatures

import tfcount
from tests.conftest import SCENES
from tests.export.conftest import strings
from tests.support import tiny_backbones
from tests.support.session_loader import Session
from tfcount import configuration
from tfcount.counting.tiled.matching.tile_encoder import TileEncoder
from tfcount.layers import geometry


def encoded(path, kind):
    file = io.BytesIO()
    Image.open(path).save(file, kind)
    return file.getvalue()


def padded_like_tf_serving(rows):
    """Batches requests of different widths, filling each with its own first value."""
    batch = {}
    for name in rows[0]:
        width = max(row[name].shape[1] for row in rows)
        pads = ([(0, 0), (0, width - row[name].shape[1]), *[(0, 0)] * (row[name].ndim - 2)] for row in rows)
        filled = [
            np.pad(row[name], pad, constant_values=row[name].flat[0]) for row, pad in zip(rows, pads, strict=True)
        ]
        batch[name] = np.concatenate(filled)
    return batch


def assert_counts(outputs, index, result, scale=1):
    assert (outputs["count"][index], outputs["subject"][index]) == (result.count, result.subject.encode())
    assert (outputs["capped"][index], outputs["error"][index]) == (result.capped, b"")
    np.testing.assert_allclose(outputs["boxes"][index][: result.count] * scale, result.boxes, atol=0.05)
    np.testing.assert_allclose(outputs["scores"][index][: result.count], result.scores, atol=1e-3)


def test_a_counter_answers_as_in_python_and_a_bad_row_fails_alone(counter_export, tiny_model, photos, serve):
    counter = tfcount.load(tiny_model)
    images = [encoded(photos / f"{n}.png", kind) for n, kind in enumerate(["JPEG", "WEBP", "PNG", "GIF", "BMP"])]
    questions = ["How many dogs?", "dogs", "cats", b"\xff What is it?", "count the red cars"]
    again = {
        "image_bytes": strings([images[at] for at in (2, 0, 2, 2)]),
        "question": strings(["dogs", "cats", "", "cats"]),
    }
    single, many, hopeless, repeated = serve(
        counter_export,
        ("serving_default", {"image_bytes": strings(images), "question": strings(questions)}),
        ("many_questions", {"image_bytes": strings(images[1:4]), "questions": strings([["cats", "dogs", ""]] * 3)}),
        ("serving_default", {"image_bytes": strings([b""]), "question": strings(["dogs"])}),
        ("serving_default", again),
    )
    for row, (at, question) in {0: (2, "dogs"), 1: (0, "cats"), 3: (2, "cats")}.items():
        assert_counts(repeated, row, counter.count(images[at], question))
    assert repeated["count"][2] == -1
    for row in (0, 2, 4):
        assert_counts(single, row, counter.count(images[row], questions[row]))
    assert single["count"][[1, 3]].tolist() == [-1, -1] and all(single["error"][[1, 3]])
    for row, column in np.ndindex(2, 2):
        assert_counts(many, (1 + row, column), counter.count(images[2 + row], ["cats", "dogs"][column]))
    assert (many["count"] == -1).tolist() == [[True] * 3, [False, False, True], [False, False, True]]
    assert (hopeless["count"].tolist(), hopeless["error"].tolist()) == ([-1], [b"the image is empty."])


@pytest.fixture(scope="module")
def counter_session(counter_export):
    return Session(counter_export)


def test_a_counter_from_regions_survives_the_servers_padding(counter_session, tiny_model, photos):
    counter = tfcount.load(tiny_model)
    whole = counter.regions(photos / "0.png")
    few = {name: values[:, :3] for name, values in whole.items()}
    rows = [whole, few, whole | {"boxes": 60 * whole["boxes"]}, whole | {"features": np.nan * whole["features"]}]
    outputs = counter_session.run("from_regions", padded_like_tf_serving(rows) | {"question": strings(["dogs"] * 4)})
    assert_counts(outputs, 0, counter.count(photos / "0.png", "dogs"), scale=(60, 40, 60, 40))
    alone = counter_session.run("from_regions", few | {"question": strings(["dogs"])})
    assert outputs["count"].tolist() == [4, 3, -1, -1]
    np.testing.assert_array_equal(outputs["boxes"][1], alone["boxes"][0])
    assert outputs["error"][2:].tolist() == [b"boxes must be in 0-1, not in pixels.", b"a region is not finite."]


@pytest.mark.slow
def test_a_patch_whose_box_is_off_the_image_is_not_padding(subject_model):
    """It cannot be counted, but the other regions' evidence is relative to it."""
    counter = tfcount.load(subject_model)
    counter.model.head.count.stop_logit.assign(-2)  # So that the scores do not saturate
    sample = samples.for_counter(counter, None)
    inputs = sample["from_regions"].inputs
    assert (np.asarray(geometry.areas(inputs["boxes"])) == 0).any()
    outputs = CounterSignatures(counter.model).from_regions(**{name: tf.constant(v) for name, v in inputs.items()})
    expected = counter.count(sample["serving_default"].inputs["image_bytes"][0], "balls")
    assert outputs["count"][0] == expected.count > 0
    np.testing.assert_allclose(outputs["scores"][0, : expected.count], expected.scores, atol=1e-4)


def test_eight_threads_get_the_answers_of_one(counter_session, photos):
    def ask(number):
        inputs = {"image_bytes": strings([(photos / f"{number % 10}.png").read_bytes()])}
        question = strings([["dogs", "cats", "Why?"][number % 3]])
        return counter_session.run("serving_default", inputs | {"question": question})["boxes"].tolist()

    expected = list(map(ask, range(30)))
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, range(120))) == 4 * expected


def test_images_and_questions_that_differ_in_number_fail_the_request(counter_session):
    with pytest.raises(RuntimeError, match="Each image needs its own question"):
        counter_session.run("serving_default", {"image_bytes": strings([b""]), "question": strings(["a", "b"])})


def test_a_captioner_answers_as_in_python_and_a_bad_row_fails_alone(captioner_export, tiny_captioner, scenes, serve):
    captioner, images = tfcount.load(tiny_captioner), [(scenes / f"{name}.png").read_bytes() for name in SCENES]
    regions = [captioner.regions(image) for image in images]
    regions.append(regions[0] | {"features": np.full_like(regions[0]["features"], 3e38)})
    from_images, from_regions = serve(
        captioner_export,
        ("serving_default", {"image_bytes": strings([*images, images[0][:-20]])}),
        ("from_regions", {name: np.concatenate([row[name] for row in regions]) for name in regions[0]}),
    )
    for row, result in enumerate(map(captioner.caption, images)):
        number = from_images["num_words"][row]
        assert from_images["caption"][row] == from_regions["caption"][row] == result.caption.encode()
        assert from_images["words"][row, :number].tolist() == result.caption.encode().split()
        assert from_images["score"][row] == pytest.approx(result.score, abs=1e-3)
        np.testing.assert_allclose(from_images["boxes"][row, :number], [word.box for word in result.words], atol=0.01)
        np.testing.assert_allclose(from_images["weights"][row, :number], [w.weight for w in result.words], atol=1e-3)
    assert (from_images["caption"][4], from_images["num_words"][4]) == (b"", 0)
    assert from_images["error"].tolist() == [b""] * 4 + [b"the image is truncated or damaged."]
    assert from_regions["error"].tolist() == [b""] * 4 + [b"the features are too large."]


def test_every_tensor_leads_with_a_free_batch_axis_and_no_op_needs_python(counter_export, captioner_export):
    for export in (counter_export, captioner_export):
        (graph,) = SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs
        signatures = [signature for name, signature in graph.signature_def.items() if not name.startswith("__")]
        tensors = [
            info for signature in signatures for info in (*signature.inputs.values(), *signature.outputs.values())
        ]
        assert {info.tensor_shape.dim[0].size for info in tensors} == {-1}
        assert not [
            op.name for op in graph.meta_info_def.stripped_op_list.op if "PyFunc" in op.name or "Xla" in op.name
        ]


def test_the_matcher_s_backbone_runs_with_xla(tmp_path):
    """Its resize is no op of XLA's, so only the blocks can be compiled."""
    values = {"backbone": str(tiny_backbones.write_dinov2_weights(tmp_path)), "taps": "(1, 2)", "image_size": "28"}
    encoder = TileEncoder(configuration.load("matcher", values))
    pixels = np.random.default_rng(0).integers(256, size=(2, 28, 28, 3), dtype=np.uint8)
    compiled = signature_parts.backbone_graph(encoder, 28, xla=True, precision="float32")
    np.testing.assert_allclose(compiled(pixels), encoder(pixels), atol=5e-3)
