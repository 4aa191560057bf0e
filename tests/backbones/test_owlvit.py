"""The real checkpoint against `transformers`. benchmarks/accuracy/owlvit_parity.py compares whole outputs."""

import numpy as np
import pytest
import tensorflow as tf

from tfcount import TfcountError
from tfcount.backbones import owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.text.clip_tokenizer import ClipTokenizer

PATCHES = [0, 300, 575]
LOGITS = [[-7.5446, -9.6172], [-8.5779, -9.3204], [-15.5479, -16.26]]
BOXES = [[0.0015, 0.0002, 0.0992, 0.0796], [0.4313, 0.429, 0.6309, 0.6242], [0.8861, 0.9245, 1.1137, 1.0752]]


def test_logits_and_boxes_of_a_pattern(real_backbone):
    checkpoint, (y, x) = Checkpoint(real_backbone), np.mgrid[:768, :768]
    pixels = np.stack([x // 3, y // 3, 255 * ((x - 400) ** 2 + (y - 400) ** 2 < 150**2)], axis=-1)
    features = owlvit.ImageTower(checkpoint, 768)(pixels[None])
    queries = owlvit.TextTower(checkpoint)(ClipTokenizer(real_backbone, 16)(tf.constant(["a photo of a ball", "dog"])))
    logits = owlvit.class_logits(owlvit.ClassHead(checkpoint)(features), queries[None])
    np.testing.assert_allclose(np.asarray(logits)[0, PATCHES], LOGITS, atol=1e-3)
    np.testing.assert_allclose(np.asarray(owlvit.BoxHead(checkpoint, 768)(features))[0, PATCHES], BOXES, atol=1e-3)


@pytest.mark.parametrize("size", [4, 50, 72])
def test_an_unusable_input_size_is_refused(tiny_backbone, size):
    with pytest.raises(TfcountError, match="multiple of 8, up to 64"):
        owlvit.ImageTower(Checkpoint(tiny_backbone), size)


def test_xla_and_the_batch_change_no_image_s_features(tiny_backbone):
    tower = owlvit.ImageTower(Checkpoint(tiny_backbone), 16)
    pixels = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)
    np.testing.assert_allclose(tower(pixels[1:2], xla=True), tower(pixels)[1:2], atol=1e-4)


def test_texts_that_begin_alike_get_the_queries_that_each_gets_alone(tiny_backbone):
    tower, tokenize = owlvit.TextTower(Checkpoint(tiny_backbone)), ClipTokenizer(tiny_backbone, 16)
    token_ids = tokenize(tf.constant(["a dog", "a do", "a cat", "", "a dog", "a cow!", "a dog " * 9]))
    alone = np.concatenate([tower(row[None]) for row in token_ids])
    np.testing.assert_allclose(tower(token_ids), alone, atol=1e-5)
    assert len(np.unique(alone.round(3), axis=0)) == 6
