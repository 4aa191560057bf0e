"""Batches, as a GPU gets them."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfcount
from tfcount.backbones import batches, hardware
from tfcount.counting.data import question_records
from tfcount.counting.inference import LoadedCounter
from tfcount.counting.tiled.batched_detector import BatchedDetector
from tfcount.records.record_folder import RecordFolder


@pytest.fixture
def batch_sizes(monkeypatch):
    """Makes batches of four, and lists how many real views were in each."""
    sizes, each = [], batches.BatchedEncoder.each
    monkeypatch.setattr(hardware, "batch_size", lambda: 4)
    monkeypatch.setattr(
        batches.BatchedEncoder, "each", lambda self, views, *rest: sizes.append(len(views)) or each(self, views, *rest)
    )
    return sizes


@given(st.lists(st.integers(0, 255), max_size=9), st.integers(1, 4))
def test_each_view_gets_its_own_row_of_a_batch_of_one_size(levels, size):
    encoder = batches.BatchedEncoder(
        lambda views: {"level": views[:, 0, 0, 0], "size": tf.fill(views.shape[:1], views.shape[0])}, 2
    )
    encoder.batch_size = size
    rows = encoder.each([np.full((3, 5, 3), level, np.uint8) for level in levels])
    assert [(row["level"], row["size"]) for row in rows] == [(level, size) for level in levels]


@pytest.mark.slow
def test_a_folder_goes_in_batches_and_each_answer_is_as_alone(cli, batch_sizes, many_model, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    (folder / "2.png").write_bytes(b"damaged")
    rows = cli("count", folder, "dogs", "cats", f"--model={many_model}", "--json", "--zoom=off").rows
    assert batch_sizes == [4, 4, 1] and [row["image"] for row in rows if "error" in row] == [str(folder / "2.png")] * 2
    counter = tfcount.load(many_model)
    for row in (row for row in rows if "error" not in row):
        alone = counter.count(row["image"], row["question"], zoom="off")
        np.testing.assert_allclose(np.sort(row["scores"]), np.sort(alone.scores), atol=1e-3)


@pytest.mark.slow
def test_a_photograph_s_parts_go_in_batches(batch_sizes, many_model, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(150, 200, 3), dtype=np.uint8)
    batched = tfcount.load(many_model).count(pixels, "dogs", zoom=3)
    assert batch_sizes == [1, 4, 4, 1]
    monkeypatch.setattr(hardware, "batch_size", lambda: 1)
    alone = tfcount.load(many_model).count(pixels, "dogs", zoom=3)
    assert batched.count == alone.count > 9
    np.testing.assert_allclose(np.sort(batched.boxes, axis=0), np.sort(alone.boxes, axis=0), atol=0.1)


def test_questions_and_tiles_go_through_the_head_in_batches(batch_sizes, many_model, monkeypatch):
    in_head, each = [], BatchedDetector.each
    monkeypatch.setattr(BatchedDetector, "each", lambda self, views: in_head.append(len(views)) or each(self, views))
    pixels = np.random.default_rng(0).integers(256, size=(150, 200, 3), dtype=np.uint8)

    def answers():
        counter = LoadedCounter(tfcount.load(many_model).model, is_short_lived=True)
        questions = ["dogs", "cats on the left", "red cars and birds", "cows"]
        return [*counter.count(pixels, questions, zoom="off"), counter.count(pixels, "dogs on the left", zoom=3)]

    batched = answers()
    assert in_head == [4, 1, 1, 4, 4, 1]
    monkeypatch.setattr(hardware, "batch_size", lambda: 1)
    for ours, alone in zip(batched, answers(), strict=True):
        assert ours.count == alone.count > 0
        np.testing.assert_allclose(np.sort(ours.boxes, axis=0), np.sort(alone.boxes, axis=0), atol=0.1)
        np.testing.assert_allclose(np.sort(ours.scores), np.sort(alone.scores), atol=1e-3)


def test_prepare_goes_in_batches(tiny_records, batch_sizes, photos, tiny_config, tmp_path):
    inputs = {"annotations": photos / "instances.json", "images": photos}
    made = tfcount.prepare("boxes", config=tiny_config, output=tmp_path / "records", **inputs).path
    assert batch_sizes == [4, 4, 2]
    found, expected = (
        [own.regions.features for own in question_records.read(RecordFolder.open(path))]
        for path in (made, tiny_records)
    )
    np.testing.assert_allclose(found, expected, atol=4e-3)
