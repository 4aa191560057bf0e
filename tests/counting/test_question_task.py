import dataclasses

import keras
import numpy as np
import pytest
import safetensors.numpy

import tfcount
from tests.support import generated_scenes
from tests.support.feeds import runs_python
from tests.support.generated_scenes import TINY
from tfcount import configuration
from tfcount.counting.paper import caption_grounding, question_batches
from tfcount.counting.paper.proposals import TopProposals, backbone
from tfcount.counting.paper.question_head import QuestionHead
from tfcount.measures.box_matching import ious
from tfcount.text import question_words
from tfcount.training import schedules
from tfcount.training.batching import BatchPart


@pytest.mark.slow
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    data = [generated_scenes.write(tmp_path, "train", 12, 1).path]
    for name, steps in (("whole", 6), ("broken", 3), ("broken", 6)):
        changes = {"max_steps": str(steps), "checkpoint_steps": "3", "plateau_steps": "2", "dropout": "0.3"}
        tfcount.train(
            configuration.load("howmany_softcount", TINY | changes), train=data, dev=data, workdir=tmp_path / name
        )
    whole, broken = (
        safetensors.numpy.load_file(max((tmp_path / name / "checkpoints").glob("*6.safetensors")))
        for name in ("whole", "broken")
    )
    assert whole["plateaus/best"] >= 0
    np.testing.assert_equal(broken, whole)


def test_the_paper_s_schedules():
    config, plateaus = configuration.load("howmany_softcount"), schedules.Plateaus(2)
    schedule, rates = schedules.make(config.learning_rate, config, plateaus), []
    for accuracy in (10, 20, 20, 30, 30, 10, 0, 0):
        plateaus.observe(float(accuracy))
        rates.append(float(schedule(0)))
    assert rates[1::2] == pytest.approx([3e-4, 3e-4, 3e-4 * 0.8, 3e-4 * 0.64])
    config = configuration.load("howmany_irlc")
    assert float(schedules.make(config.learning_rate, config, None)(100_000)) == pytest.approx(5e-4 / np.e, rel=0.01)


def test_a_caption_goes_to_its_best_proposal_from_an_iou_of_a_half():
    proposals = np.array([[0, 0, 1, 0.5], [0, 0, 1, 0.75]])
    assert caption_grounding.assign([[0, 0, 1, 1], [0, 0, 1, 0.25], [0, 0, 1, 0.24]], proposals).tolist() == [1, 0, -1]


def test_a_proposal_that_repeats_a_likelier_one_comes_last(tiny_backbone):
    def proposals(overlap):
        values = {"backbone": str(tiny_backbone), "image_size": 48, "num_regions": 9, "proposal_classes": ["dog"]}
        config = configuration.load("howmany_irlc", values | {"proposal_overlap": overlap})
        layer = TopProposals(detector := backbone(config, None, with_tower=False), config)
        patches = np.random.default_rng(0).normal(size=(1, detector.num_patches, detector.feature_width))
        return layer(patches.astype("f"))[1].numpy()[0]

    by_logit = proposals(1.0)
    overlaps = np.tril(ious(by_logit, by_logit), -1).max(axis=1)
    limit = float(overlaps.max()) * 0.9
    distinct = by_logit[overlaps <= limit]
    assert len(distinct) < len(by_logit)
    np.testing.assert_array_equal(proposals(limit)[: len(distinct)], distinct)


def test_grounding_is_a_softmax_over_the_counting_scorer_s_regions():
    keras.utils.set_random_seed(0)
    config, random = configuration.load("howmany_softcount", TINY), np.random.default_rng(0)
    head, layer = QuestionHead(config, 9), caption_grounding.Grounding(config)
    batch = {"features": random.normal(size=(2, 4, 6)).astype("f"), "boxes": np.zeros((2, 4, 4), "f")}
    batch["region_mask"] = np.array([[True] * 4, [True, True, True, False]])
    head(batch | {"words": (words := np.array([[2, 3, 0], [4, 0, 0]], np.int32))})
    batch |= {"caption_images": np.array([1]), "caption_words": words[None], "caption_regions": np.array([[2, -1]])}
    batch["caption_shares"] = np.array([[1, 0]], "f")
    caption = layer.encode_caption(head.embed(words[:1, :2]), words[:1, :2])
    odds = np.exp(head.scorer(batch["features"][1:, :3], caption).numpy()[0] @ layer.to_logit.get_weights()[0])[:, 0]
    assert float(layer.losses_with(head, batch)[0]) == pytest.approx(-np.log(odds[2] / odds.sum()), abs=1e-5)


@pytest.mark.parametrize(
    ("question", "reading", "ignored"),
    [
        ("How many of the man's dogs?", "how many of the man 's", "dogs"),
        ("Count the dogs.", "how many dogs", ""),
        ("How many are there?", "how many are there", ""),
        ("What colour is the bus?", "", ""),
    ],
)
def test_what_the_lstm_reads(question, reading, ignored):
    parts = question_words.parse([question], 6)
    assert [parts[name][0].numpy().decode() for name in ("reading", "ignored")] == [reading, ignored]


def test_shards_share_out_a_batch_s_captions_with_their_weights(tmp_path):
    config, folder = configuration.load("howmany_softcount", TINY), generated_scenes.write(tmp_path, "train", 9, 1)
    examples = [
        dataclasses.replace(e, image=dataclasses.replace(e.image, captions=["a"] * n, caption_regions=np.arange(n)))
        for n, e in zip([0, 1, 2, 3] * 2, question_batches.index([folder], config), strict=False)
    ]
    batches = question_batches.Batches(examples, config, lambda texts: np.ones((len(texts), 3), np.int32), 30)

    def weighted_features(shard):
        """Stands for the shard's part of the step's loss, which each of its rows carries."""
        batch = next(batches.shuffled(0, shard).as_numpy_iterator())
        chosen = batch["features"][batch["caption_images"][:, None], batch["caption_regions"]].astype("f")
        return np.einsum("gc,gcd->d", batch["caption_shares"], chosen) * len(batch["count"]) / config.batch_size

    assert not runs_python(batches.shuffled(0))
    whole = weighted_features(BatchPart())
    assert whole.any()
    np.testing.assert_allclose(sum(weighted_features(BatchPart(index, 3)) for index in range(3)), whole, atol=1e-5)
