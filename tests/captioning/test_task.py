import json

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import tfcount
from tests.conftest import BY_HEART, SCENES, captions_of
from tests.support.feeds import runs_python
from tests.support.signals import signalled_at
from tfcount import TfcountError, configuration
from tfcount.captioning import caption_batches, objectives
from tfcount.captioning.evaluation import caption_scores
from tfcount.captioning.task import CaptionerTask
from tfcount.records.record_folder import RecordFolder

# Other tests cover what these add: spatial transformers, augmentation and fine-tuning.
REPEATS = (
    "coco_transformer",
    "coco_augmented",
    "coco_augmented_110k",
    "coco_baseline_finetune",
    "coco_transformer_finetune",
)
PAPER = [
    pytest.param(name, marks=[pytest.mark.slow] * (name in REPEATS))
    for name in configuration.names()
    if name.startswith("coco_")
]


def stored(model, file="weights.safetensors"):
    return safetensors.numpy.load_file(model / file)


def last_checkpoint(model):
    return safetensors.numpy.load_file(max((model.parent / "checkpoints").iterdir()))


@pytest.mark.parametrize("name", PAPER)
def test_each_of_the_papers_models_can_memorise(name, train_small, scenes):
    model = train_small(name, **BY_HEART | {"max_steps": 200})
    assert captions_of(model, scenes) == SCENES


@pytest.mark.parametrize("is_fixed", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_first_stage_moves_the_transformer_s_regions_and_leaves_its_convolution(train_small, is_fixed):
    changes = {} if is_fixed else {"backbone_learning_rate": 1e-3}
    weights = last_checkpoint(train_small("coco_transformer", **changes))
    own = {name.partition("transformer/")[2]: values for name, values in weights.items() if name.startswith("head/")}
    copies_the_centre = np.zeros_like(own["kernel"])
    copies_the_centre[1, 1] = np.eye(own["kernel"].shape[-1])
    assert np.array_equal(own["kernel"], copies_the_centre) == (not own["bias"].any()) == is_fixed
    assert own["localization/kernel"].any()


@pytest.mark.slow
def test_fine_tuning_changes_the_backbone_and_the_change_is_stored(tiny_captioner, train_small, scenes):
    # Only the backbone learns here, and with dev scripted to improve, so that the last model is the one kept.
    with pytest.MonkeyPatch.context() as patch:
        scores = iter(range(9))
        patch.setattr(CaptionerTask, "evaluate", lambda task: {"score": next(scores)})
        tuned = train_small(
            "captioner", tiny_captioner, region_units=16, learning_rate=1e-12, backbone_learning_rate=0.01
        )
        again = train_small("captioner", tuned, region_units=16, learning_rate=1e-12)
    assert not any(name.startswith("backbone/") for name in stored(tiny_captioner))
    for name, values in stored(tiny_captioner).items():
        np.testing.assert_allclose(stored(tuned)[name], values, atol=1e-6)
    before, after, later = (
        tfcount.load(m).regions(scenes / "red.png")["features"] for m in (tiny_captioner, tuned, again)
    )
    assert np.abs(after - before).max() > 0.1
    np.testing.assert_array_equal(later, after)
    weights = tfcount.load(tuned).model.stored_weights()
    assert all(np.array_equal(weight, last_checkpoint(tuned)[name]) for name, weight in weights.items())


@pytest.mark.slow
@pytest.mark.parametrize(("baseline", "xla"), [("samples", False), ("greedy", True)])
def test_self_critical_training_raises_cider(baseline, xla, train_small, scenes):
    """Perfect captions would score 6.9. Sampling tends to settle on some that lack a word."""
    small = {"region_units": 16, "dropout": 0, "feature_dropout": 0}
    start = train_small("captioner", max_steps=3, learning_rate=0.02, **small)
    changes = {"baseline": baseline, "xla": xla, "max_steps": 150, "learning_rate": 0.01, "samples": 8}
    changes["temperature"] = 1  # So young a model has to explore.
    end = train_small("captioner_self_critical", start, **small, **changes)
    before, after = (
        caption_scores.score([(text, [SCENES[key]]) for key, text in captions_of(m, scenes).items()])["cider"]
        for m in (start, end)
    )
    assert before < 1.5 and after > 3


def test_samples_follow_their_own_probabilities(train_small, scenes):
    captioner = tfcount.load(train_small("captioner", region_units=16, dropout=0, feature_dropout=0, max_words=1))
    uniforms = tf.random.stateless_uniform((1, 20_000, 2), (0, 0))
    token_ids, log_probabilities = objectives.write(
        captioner.model.head, captioner.regions(scenes / "red.png"), uniforms
    )
    samples, first, counts = np.unique(token_ids[0], axis=0, return_index=True, return_counts=True)
    assert samples.tolist() == [[word, 0] for word in range(2, len(captioner.model.vocabulary))]
    np.testing.assert_allclose(counts / 20_000, np.exp(log_probabilities[0])[first], atol=0.01)


@pytest.mark.slow
def test_a_resumed_run_with_augmentation_equals_an_unbroken_one(train_small, tmp_path):
    changes = {"crop": 0.3, "backbone_learning_rate": 0.01, "region_units": 8, "batch_size": 3}
    unbroken = train_small("captioner", **changes)
    with signalled_at(2), pytest.raises(KeyboardInterrupt):
        train_small("captioner", workdir=tmp_path, **changes)
    resumed = last_checkpoint(train_small("captioner", workdir=tmp_path, **changes))
    assert all(np.array_equal(values, resumed[name]) for name, values in last_checkpoint(unbroken).items())


def test_stored_features_are_those_of_the_pixels_mirrored_or_not(scene_records, small_captioner, tiny_captioner):
    config = configuration.load("captioner", small_captioner | {"regions": "proposals", "batch_size": 12, "flip": True})
    examples = caption_batches.index([RecordFolder.open(scene_records)])
    features, pixels = (
        next(iter(caption_batches.CaptionBatches(examples, config, lambda *labels: {}, from_pixels).shuffled(0)))
        for from_pixels in (False, True)
    )
    assert not runs_python(caption_batches.CaptionBatches(examples, config, lambda *labels: {}, False).shuffled(0))
    computed = tfcount.load(tiny_captioner).model.pretrained.encoder(pixels["pixels"])["feature_map"]
    np.testing.assert_allclose(computed, features["feature_map"], atol=0.02)
    assert len(np.unique(pixels["pixels"], axis=0)) > len(SCENES)


@pytest.mark.slow
def test_new_captions_bring_new_words_and_leave_the_old_ones(tiny_captioner, small_captioner, scenes, cli, tmp_path):
    (tmp_path / "new.csv").write_text("image,caption\n" + "".join(f"{name}.png,{name} thing\n" for name in SCENES))
    flags = [
        "--config=captioner",
        "--config.region_units=16",
        *(f"--config.{k}={v}" for k, v in small_captioner.items()),
    ]
    cli("prepare", "captions", f"--captions={tmp_path}/new.csv", f"--images={scenes}", f"--output={tmp_path}/r", *flags)
    flags += [f"--config.{key}={value}" for key, value in BY_HEART.items()]
    cli(
        "train",
        f"--train={tmp_path}/r",
        f"--dev={tmp_path}/r",
        f"--workdir={tmp_path}/w",
        f"--init_from={tiny_captioner}",
        *flags,
    )
    old, new = (json.loads((model / "vocabulary.json").read_text()) for model in (tiny_captioner, tmp_path / "w/model"))
    assert new == [*old, "thing"]
    assert captions_of(tmp_path / "w", scenes) == {name: f"{name} thing" for name in SCENES}
    with pytest.raises(TfcountError, match="its vocabulary is not that of"):
        tfcount.load(tiny_captioner, ensemble=[tmp_path / "w"])


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("captioner", {"min_word_count": 50}, "No word occurs 50 times"),
        ("captioner", {"num_regions": 5}, "Choose from 1, 4, 9, 16"),
        ("coco_transformer", {"num_regions": 9}, "Choose from 1, 4, 16"),
        ("coco_proposals", {"num_regions": 500}, "holds 200 object proposals per image"),
        ("captioner", {"image_size": 36}, "multiple of 8"),
        ("captioner", {"init_from": "counter"}, "this model is for counting"),
        ("captioner_self_critical", {}, "Name one with --init_from"),
    ],
)
def test_what_cannot_be_trained_is_explained(train_small, name, changes, message):
    with pytest.raises(TfcountError, match=message):
        train_small(name, **changes)


def test_a_guess_costs_only_where_no_reference_has_it():
    samples = [[[5, 7, 5, 0], [6, 8, 0, -1]], [[5, 6, 0, -1], [9, 0, -1, -1]]]
    references = [[[6, 0, -1], [9, 9, 0]], [[9, 0, -1], [-1, -1, -1]]]
    costs = objectives.unsupported(tf.constant(samples), tf.constant(references), np.int32([5, 6]))
    assert costs.numpy().tolist() == [[2, 0], [1, 0]]  # The second image has one of two references.


def test_a_trained_captioner_is_unsure_of_what_it_has_not_seen(tiny_captioner):
    captioner = tfcount.load(tiny_captioner)
    result = captioner.caption(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8))
    assert result.score / (len(result.words) + 1) < captioner.model.least_score
    assert result.unsure and result.to_dict()["unsure"] is True and str(result) == f"{result.caption} (unsure)"
