import numpy as np
import pytest

import tfcount
from tests.support import generated_scenes
from tests.support.feeds import runs_python
from tfcount.captioning import caption_records
from tfcount.counting.data import question_records
from tfcount.records.record_folder import RecordFolder


@pytest.mark.parametrize("has_proposals", [False, True])
def test_each_question_comes_once_with_its_own_regions_and_boxes(tiny_records, tmp_path, has_proposals):
    folder = generated_scenes.write(tmp_path, "train", 5, 1) if has_proposals else RecordFolder.open(tiny_records)
    stored = [(record.regions, own) for record in question_records.read(folder) for own in record.questions]
    batches = tfcount.question_dataset(folder.path, 4, shuffle=False)
    assert len(batches) == -(-len(stored) // 4) and not runs_python(batches)
    for ((regions, text), labels), (own, question) in zip(batches.unbatch().as_numpy_iterator(), stored, strict=True):
        assert (text.decode(), labels["count"]) == (question.text, question.count)
        is_real = regions.get("region_mask", slice(None))
        np.testing.assert_array_equal(regions["features"][is_real], own.features)
        np.testing.assert_array_equal(regions["boxes"][is_real] if has_proposals else None, own.boxes)
        np.testing.assert_allclose(
            labels["boxes"][labels["boxes"].any(axis=1)], np.reshape(question.boxes or (), (-1, 4))
        )


def test_each_caption_comes_once_in_each_epoch_with_its_image(scene_records):
    words = ["<end>", "<unknown>", "a", "red", "blue", "green", "box"]
    stored = sorted(
        (len(text.split()) + 1, record.views["image_code"][0].astype("f").tolist())
        for record in caption_records.read(RecordFolder.open(scene_records))
        for text in record.captioned.captions
    )
    batches, orders = tfcount.caption_dataset(scene_records, words, 2, seed=0).unbatch(), set()
    for _ in range(4):
        rows = list(batches.as_numpy_iterator())
        assert sorted((weights.sum(), inputs["image_code"].tolist()) for inputs, _, weights in rows) == stored
        orders.add(tuple(token_ids.tobytes() for _, token_ids, _ in rows))
    assert len(orders) > 1 and [2, 3, 6, 0] in [token_ids[:4].tolist() for _, token_ids, _ in rows]


def test_records_of_the_other_task_are_refused(scene_records):
    with pytest.raises(tfcount.TfcountError, match="records for counting are needed"):
        tfcount.question_dataset(scene_records)
