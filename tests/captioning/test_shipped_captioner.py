"""The shipped model with the real backbone, on the example photograph: a man behind a camera on a tripod."""

import io
import json

import pytest
from PIL import Image

from tests.conftest import ROOT
from tfcount import configuration
from tfcount.captioning.evaluation import caption_scores
from tfcount.captioning.namer import NamingRule
from tfcount.configuration.schema import Config
from tfcount.formats import captions
from tfcount.measures import box_matching
from tfcount.saving.model_folder import ModelFolder

PHOTOGRAPHER, COINS = ROOT / "examples/photographer.jpg", ROOT / "examples/coins.jpg"
MAN = [0, 60, 335, 512]


def test_it_is_small_and_was_trained_with_the_packaged_config():
    folder = ModelFolder.open("captioner", Config)
    assert folder.config.regions == "grid"  # So it has no convolution to fix.
    changes = {"fixed_convolution": False, "max_steps": 2000, "learning_rate": 1.5e-4}
    packaged = configuration.load("captioner_self_critical", changes)
    assert folder.arguments["nouns"]["rule"] == NamingRule()._asdict()
    assert folder.config.to_dict().items() <= packaged.to_dict().items()
    assert sum(file.stat().st_size for file in folder.path.iterdir()) < 25e6


@pytest.mark.parametrize("is_turned", [False, True])
def test_it_names_the_man_and_outlines_him(captioner, is_turned):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6 if is_turned else 1
    Image.open(io.BytesIO(PHOTOGRAPHER.read_bytes())).rotate(90 * is_turned).save(file, "PNG", exif=exif)
    boxes = {word.word: word.box for word in captioner.caption(file.getvalue()).words}
    assert box_matching.matches([boxes["man"]], [MAN]) == 1


def test_it_names_the_coins_and_the_counter_numbers_them(real_backbone, cli, tmp_path):
    run = cli("caption", str(COINS), "--check", f"--output={tmp_path / 'out.jsonl'}", f"--draw={tmp_path / 'a.png'}")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["unchecked"], row["caption"], row["unsure"]) == ("some coins", "18 coins", False)
    assert [len(word["boxes"]) for word in row["words"]] == [0, 18]
    assert run.out.strip() in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("colour", ["white", "black", "olive"])
def test_a_blank_image_gets_no_objects(captioner, colour):
    assert str(captioner.caption(Image.new("RGB", (640, 480), colour))) == "a blank image"


@pytest.mark.slow
def test_its_captions_come_from_the_photographs(captioner, real_data):
    """On a tenth of Flickr8k's dev set."""
    folder = real_data / "flickr8k"
    references = {
        i.image: i.captions for i in captions.by_image(captions.read_entries(folder / "Flickr8k.token.txt"))[0]
    }
    names = (folder / "Flickr_8k.devImages.txt").read_text("utf-8").split()[::10]
    ours = [captioner.caption(folder / "images" / name).caption for name in names]
    right, wrong = (
        caption_scores.score(list(zip(ours, map(references.get, order), strict=True))) for order in (names, names[::-1])
    )
    assert right["cider"] > 0.35 and wrong["cider"] < 0.15
