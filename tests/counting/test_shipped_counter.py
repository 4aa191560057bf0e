"""The shipped model with the real backbone, on the example photograph: three rows of six coins."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfcount
from tests.conftest import ROOT
from tfcount import configuration
from tfcount.backbones import common_subjects
from tfcount.configuration.schema import Config
from tfcount.counting.tiled.matching.config import MatchingRule
from tfcount.saving.model_folder import ModelFolder

COINS = ROOT / "examples/coins.jpg"


def cells(result, width=768, height=448):
    """The row and column of each box's centre."""
    centres = np.reshape(result.boxes, (-1, 2, 2)).mean(axis=1)
    return sorted((int(3 * y / height), int(6 * (x / width - 0.02))) for x, y in centres)


def test_it_is_small_and_was_trained_with_the_packaged_config():
    folder = ModelFolder.open("counter", Config)
    assert folder.config == configuration.load("counter", {"xla": folder.config.xla})
    assert folder.arguments["matcher"]["rule"] == MatchingRule()._asdict()
    assert sum(file.stat().st_size for file in folder.path.iterdir()) < 6.5e6


def test_it_counts_each_coin_once_and_nothing_that_is_absent(counter):
    coins, *absent = counter.count(COINS, ["How many coins are there?", "dogs", "bicycles", "penguins"])
    assert (cells(coins), coins.capped) == (list(np.ndindex(3, 6)), False)
    assert [result.count for result in absent] == [0, 0, 0]


def test_a_wrong_name_for_the_coins_gives_0(counter):
    assert [result.count for result in counter.count(COINS, ["batteries", "pencils"])] == [0, 0]


def test_one_example_finds_the_other_coins(counter):
    result = counter.count(COINS, examples=[[48, 48, 134, 132]])
    assert cells(result) == list(np.ndindex(3, 6)) and result.high - result.low <= 2
    assert cells(counter.count(COINS, "coins", zone=[[0, 0], [1, 0.33]])) == list(np.ndindex(1, 6))


@pytest.mark.slow
def test_it_counts_the_same_on_rounded_features(counter):
    fast = tfcount.load("counter", precision="int8")
    assert cells(fast.count(COINS, "coins")) == list(np.ndindex(3, 6))
    rounded, exact = (model.regions(COINS)["features"] for model in (fast, counter))
    assert 0.005 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.1


def test_the_common_subjects_queries_are_the_text_tower_s(counter):
    stored = common_subjects.read(counter.model.config)
    subjects = ["person", *list(stored)[::80]]
    expected = counter.model.encode_subjects(tf.constant(subjects))
    np.testing.assert_allclose(np.concatenate([stored[subject] for subject in subjects]), expected, atol=1e-5)
    assert not common_subjects.read(configuration.load("counter", {"backbone_revision": "main"}))


@pytest.mark.slow
@pytest.mark.no_shortcuts
def test_after_a_first_count_nothing_is_traced(real_backbone, monkeypatch):
    counter = tfcount.load("counter")
    counter.count(COINS, "people")
    monkeypatch.setattr(tf.Graph, "__init__", None)
    assert counter.count(np.zeros((33, 70, 3), np.uint8), "very large spotted hyenas of the plains").count == 0


@pytest.mark.parametrize("form", ["turned", "16-bit", "CMYK", "GIF", "HEIF", "AVIF", "50 megapixels"])
def test_the_form_of_the_file_does_not_matter(counter, form):
    image, file, size = Image.open(io.BytesIO(COINS.read_bytes())), io.BytesIO(), (768, 448)
    if form == "turned":
        exif = Image.Exif()
        exif[0x0112] = 6
        image.rotate(90, expand=True).save(file, "JPEG", exif=exif)
    elif form == "16-bit":
        Image.fromarray(np.asarray(image, np.uint16) * 257).save(file, "PNG")
    elif form == "CMYK":
        image.convert("CMYK").save(file, "JPEG")
    elif form == "50 megapixels":
        image.resize(size := (9264, 5404)).save(file, "JPEG")
    else:
        image.save(file, form)
    assert cells(counter.count(file.getvalue(), "coins"), *size) == list(np.ndindex(3, 6))


@pytest.mark.parametrize(("down", "across"), [(2, 2), (1, 6), pytest.param(6, 8, marks=pytest.mark.slow)])
def test_it_counts_many_with_no_flag(counter, down, across):
    tiled = np.tile(np.asarray(Image.open(io.BytesIO(COINS.read_bytes()))), (down, across))
    result = counter.count(tiled, "coins")
    assert result.count == pytest.approx(18 * down * across, rel=0.08) and not result.capped
    assert result.low <= 18 * down * across <= result.high


def test_a_limit_still_ends_the_count(counter):
    assert str(counter.count(COINS, "coins", max_count=5)) == "coin: at least 5"


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_holds_nothing(counter, shade):
    """Training's blanks were asked about none of these."""
    results = counter.count(np.full((300, 400, 3), shade, np.uint8), ["boats", "pills", "stars"])
    assert [result.count for result in results] == [0, 0, 0]


def test_it_reads_qualifiers_and_lists(counter):
    assert cells(counter.count(COINS, "coins on the left")) == list(np.ndindex(3, 3))
    assert [result.count for result in counter.count(COINS, ["purple coins", "everything"])] == [0, 18]
    asked = ["people and tripods", "people with a camera", "people riding horses", "people who are not riding horses"]
    both, *others = counter.count(ROOT / "examples/photographer.jpg", asked)
    assert (sorted(both.labels), [result.count for result in others]) == (["person", "tripod"], [1, 0, 1])
