import io
import itertools
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfcount
from tests.conftest import BY_HEART, SCENES
from tfcount.drawing.words import draw_words
from tfcount.images.decode import read_image
from tfcount.text.vocabulary import END


def teacher_forced(captioner, image, captions):
    """The outputs for each caption, padded to 4 tokens, with `chances` of its own tokens."""
    token_ids = np.array([[[*ids, END, END, END][:4] for ids in captions]])
    outputs = {name: v.numpy()[0] for name, v in captioner.model.head(captioner.regions(image), token_ids).items()}
    chances = np.exp(np.take_along_axis(outputs["word_log_probs"], token_ids[0, ..., None], -1)[..., 0])
    return outputs | {"chances": np.where(np.arange(4) <= np.array([*map(len, captions)])[:, None], chances, 1)}


@pytest.mark.slow
@pytest.mark.parametrize("config", ["coco_conditional", "coco_transformer"])
def test_an_ensemble_finds_the_best_caption_of_the_mean_model(config, train_small, scenes):
    folders = [train_small(name, seed=seed, learning_rate=0.05) for seed, name in enumerate([config, "coco_grid"])]
    members, image = [tfcount.load(folder) for folder in folders], scenes / "blue.png"
    words = members[0].model.vocabulary.words
    everything = [ids for n in (1, 2, 3) for ids in itertools.product(range(2, len(words)), repeat=n)]
    outputs = [teacher_forced(member, image, everything) for member in members]
    totals = np.log(np.mean([output["chances"] for output in outputs], axis=0)).sum(axis=1)
    best = np.argmax(totals / (np.array([*map(len, everything)]) + 1) ** 2)
    result = tfcount.load(folders[0], ensemble=folders[1:]).caption(image, beam=1000, length_penalty=2)
    assert (result.caption.split(), result.score) == (
        [words[i] for i in everything[best]],
        pytest.approx(totals[best], abs=1e-3),
    )
    attention = outputs[0]["word_attention"][best, : len(result.words)]
    boxes = members[0].regions(image)["boxes"][0, attention.argmax(axis=1)] * (90, 62, 90, 62)
    np.testing.assert_allclose([word.box for word in result.words], boxes, atol=0.01)
    np.testing.assert_allclose([word.weight for word in result.words], attention.max(axis=1), atol=1e-3)


def test_the_keras_model_gives_a_batch_what_each_image_gets_alone(tiny_captioner, scenes):
    captioner = tfcount.load(tiny_captioner)
    pixels = np.stack([read_image(scenes / f"{name}.png")[:60] for name in SCENES])
    outputs, alone = captioner.model.predict(pixels, batch_size=3, verbose=0), list(map(captioner.caption, pixels))
    assert (
        [text.decode() for text in outputs["caption"]] == [result.caption for result in alone] == list(SCENES.values())
    )
    np.testing.assert_allclose(outputs["score"], [result.score for result in alone], atol=1e-3)
    with pytest.raises(ValueError, match="pixels must be uint8"):
        captioner.model(tf.zeros((1, 8, 8, 3)))


def test_boxes_are_in_pixels_of_the_upright_image(tiny_captioner, scenes):
    captioner, exif, turned = tfcount.load(tiny_captioner), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.open(scenes / "red.png").rotate(90, expand=True).save(turned, "PNG", exif=exif)
    result = captioner.caption(turned.getvalue())
    assert result == captioner.caption(scenes / "red.png")
    assert all(word.box[:2] in ([0, 0], [45, 0], [0, 30], [45, 30]) for word in result.words)
    assert json.loads(json.dumps(result.to_dict()))["words"][1]["word"] == "red"
    assert result._repr_png_().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_word_comes_from_one_of_the_given_proposals_or_for_the_baseline_from_the_image(train_small, scenes):
    image, boxes = scenes / "red.png", [[10.0, 10, 50, 50], [60, 0, 90, 30]]
    result = tfcount.load(train_small("coco_proposals", **BY_HEART)).caption(image, proposals=boxes)
    assert all(word.box in boxes for word in result.words)
    baseline = tfcount.load(train_small("coco_baseline"))
    assert {(*word.box, word.weight) for word in baseline.caption(image).words} == {(0, 0, 90, 60, 1)}
    with pytest.raises(ValueError, match="not proposals"):
        baseline.caption(image, proposals=boxes)


@pytest.mark.parametrize("shape", [(60, 90), (1, 1), (3, 900), (900, 3)])
def test_each_word_lights_up_its_own_region(shape):
    pixels = np.zeros((*shape, 3), np.uint8) + np.uint8([255, 0, 0])
    halves = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1]])
    left, right = (
        np.asarray(draw_words(pixels, "", ["$x$ <b>"], [[[0, 0, 1, 1]]], halves, np.eye(2)[[side]]), int)
        for side in (0, 1)
    )
    assert left.shape == right.shape and max(left.shape) < 2000
    if shape[0] < 900:
        brighter = (left - right)[..., 0]
        assert np.nonzero(brighter > 100)[1].mean() < np.nonzero(brighter < -100)[1].mean()
