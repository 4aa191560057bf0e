import json

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfcount
from tfcount.captioning.absent_things import AbsentThings
from tfcount.formats.examples import RegionCaption
from tfcount.measures.chair import chair, faults
from tfcount.text import coco_words
from tfcount.text.vocabulary import END, Vocabulary

WORDS = "a hot dog dogs teddy bear train tracks on man"


@pytest.mark.parametrize(
    ("caption", "named"),
    [
        ("a man eats a hot dog", [("person", None), ("hot dog", None)]),
        ("two brown and white puppies with three teddy bears", [("dog", 2), ("teddy bear", 3)]),
        ("a baby elephant and a baby", [("elephant", None), ("person", None)]),
        ("an orange cat by the train tracks", [("cat", None)]),
        ("two pizza slices and an orange", [("pizza", None), ("orange", None)]),
        ("four women with knives", [("person", 4), ("knife", None)]),
        ("an orange and a banana by an orange and white bus", [("orange", None), ("banana", None), ("bus", None)]),
        ("aeroplane", [("airplane", None)]),
        ("", []),
    ],
)
def test_the_things_that_a_caption_names(caption, named):
    assert [(own.thing, own.number) for own in coco_words.mentions(caption.split())] == named


def test_there_are_names_for_eighty_classes():
    assert len(set(coco_words.classes_by_name().values()) - {None}) == 80


def test_figures_worked_out_by_hand():
    images = [
        ("A man and a dog on a couch.", ["A puppy."], ["person"]),  # No couch
        ("two cats", ["Some cats."], ["cat"] * 3),  # Three cats
        ("two cats", ["Two kittens."], ["cat"] * 3),  # A reference says two.
        ("a sunset", ["The sky."], []),
    ]
    assert chair(images) == {"chair_s": 25, "chair_i": 20, "wrong_numbers": 25}


def test_anybody_s_captions_are_scored_against_boxes(cli, photos, tmp_path):
    (references := tmp_path / "references.csv").write_text("image,caption\n0.png,a lawn\n1.png,a park\n2.png,a yard")
    (predictions := tmp_path / "p.json").write_text(
        json.dumps([{"image_id": f"{number}.png", "caption": "two dogs"} for number in range(3)])
    )
    flags = f"--predictions={predictions}", f"--references={references}", f"--annotations={photos / 'instances.json'}"
    assert "CHAIRs 33.3%, CHAIRi 33.3%, captions with a wrong number 33.3%" in cli("evaluate", *flags).out
    assert "chair_s" not in tfcount.score_predictions(predictions, references)
    (other := tmp_path / "other.json").write_text((photos / "instances.json").read_text().replace('.png"', 'x.png"'))
    with pytest.raises(tfcount.TfcountError, match=r"other\.json: lists none of the images"):
        tfcount.score_predictions(predictions, references, other)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["a", "hot dog", "dogs", "teddy bear", "bear", "train tracks", "a train on", "man"])))
def test_the_cost_in_training_counts_what_chair_does(phrases):
    caption, vocabulary = " ".join(phrases), Vocabulary().extended([WORDS.split()], 1)
    cost, ids = AbsentThings(vocabulary), np.int32([[[*vocabulary.encode(caption.split()), END, -1]]])
    label = cost.label([["two", "bears"]], [RegionCaption("person", (0, 0, 1, 1))])
    assert cost(tf.constant(ids), label[None]) == len(faults(caption, ["two bears"], ["person"])[0])
    assert not cost.label([["two", "bears"]], []).any()
