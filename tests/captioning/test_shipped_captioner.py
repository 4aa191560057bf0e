"""The shipped model with the real backbone, on the example photograph: a man behind a camera on a tripod."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.conftest import ROOT
from tfcount import configuration
from tfcount.captioning.evaluation import caption_scores
from tfcount.configuration.schema import Config
from tfcount.formats import captions
from tfcount.saving.model_folder import ModelFolder

PHOTOGRAPHER = ROOT / "examples/photographer.jpg"
OUTLINES = {"man": (0, 60, 270, 512), "camera": (230, 110, 370, 330)}


def test_it_is_small_and_was_trained_with_the_packaged_config():
    folder = ModelFolder.open("captioner", Config)
    assert folder.config.to_dict().items() <= configuration.load("captioner_self_critical").to_dict().items()
    assert sum(file.stat().st_size for file in folder.path.iterdir()) < 25e6


@pytest.mark.parametrize("is_turned", [False, True])
def test_it_names_the_man_and_the_camera_and_points_at_them(captioner, is_turned):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6 if is_turned else 1
    Image.open(io.BytesIO(PHOTOGRAPHER.read_bytes())).rotate(90 * is_turned).save(file, "PNG", exif=exif)
    centres = {
        word.word: np.reshape(word.box, (2, 2)).mean(axis=0) for word in captioner.caption(file.getvalue()).words
    }
    for word, (left, top, right, bottom) in OUTLINES.items():
        assert left < centres[word][0] < right and top < centres[word][1] < bottom


@pytest.mark.slow
def test_its_captions_come_from_the_photographs(captioner, real_data):
    """On a tenth of Flickr8k's dev set. The model card has the figures for all of it."""
    folder = real_data / "flickr8k"
    references = {
        i.image: i.captions for i in captions.by_image(captions.read_entries(folder / "Flickr8k.token.txt"))[0]
    }
    names = (folder / "Flickr_8k.devImages.txt").read_text("utf-8").split()[::10]
    ours = [captioner.caption(folder / "images" / name).caption for name in names]
    right, wrong = (
        caption_scores.score(list(zip(ours, map(references.get, order), strict=True))) for order in (names, names[::-1])
    )
    assert right["cider"] > 0.72 and wrong["cider"] < 0.15
