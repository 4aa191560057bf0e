"""The counter's objections, with a search that picks the first of some captions that the redirects leave standing."""

import types

import numpy as np
import pytest

from tfcount.captioning import counter_check
from tfcount.text import coco_words, whole_question
from tfcount.text.vocabulary import UNKNOWN, Vocabulary

VOCABULARY = Vocabulary().extended(["a two three some man dog dogs puppy cat hot with on bench desk trees".split()], 1)
NONE, DOUBT = (0, 0.95, 0), (0, 0.3, 0)  # The count, its confidence, and the start of its range


def run(captions, **seen):
    def verify(noun):
        count, confidence, low = seen.get(noun.replace(" ", "_"), (1, 0.95, 1))
        return types.SimpleNamespace(count=count, confidence=confidence, low=low)

    def search(redirects):
        ids = next(ids for text in captions if UNKNOWN not in (ids := redirects[VOCABULARY.encode(text.split())]))
        return {"words": [VOCABULARY.words[index].encode() for index in ids], "num_words": len(ids)}

    row, answered = counter_check.checked(search(np.arange(len(VOCABULARY))), search, VOCABULARY, verify)
    return " ".join(counter_check.words_of(row)), list(map(str, answered))


def test_an_absent_thing_goes_under_all_of_its_names():
    captions = ["a man with a dog", "a man with a puppy", "a man with a cat", "a man on a bench"]
    assert run(captions, dog=NONE, puppy=NONE, cat=NONE) == ("a man on a bench", ['"dog": the counter found none'])


def test_a_hot_dog_s_absence_does_not_rule_out_a_dog():
    assert run(["a hot dog", "a dog"], hot_dog=NONE)[0] == "a dog"


def test_a_number_is_put_right_or_dropped():
    captions = ["two dogs", "some dogs"]
    assert run(captions, dogs=(3, 0.9, 3)) == ("three dogs", ['"two dogs": the counter found 3'])
    assert run(captions, dogs=(12, 0.9, 12))[0] == "some dogs"
    unsure = 4, 0.3, 3
    assert run(captions, dogs=unsure) == ("some dogs", ['"two dogs": the counter found at least 3'])


def test_the_number_of_something_else_is_not_changed_with_it():
    assert run(["two dogs with two trees"], dogs=(3, 0.9, 3)) == ("two dogs with two trees", [])


def test_the_counter_understands_every_name():
    assert all(whole_question.understand(name)["subject"] for name in coco_words.classes_by_name())


@pytest.mark.parametrize(
    ("caption", "seen"),
    [
        ("a dog", {"dog": DOUBT}),
        ("a desk", {"desk": NONE}),  # It finds a dining table, which is that word's class.
        ("two dogs", {"dogs": (1, 0.4, 1)}),
        ("two dogs", {"dogs": (3, 0.4, 2)}),
        ("two dogs", {"dogs": (2, 0.9, 2)}),
    ],
)
def test_an_unsure_or_agreeing_counter_changes_nothing(caption, seen):
    assert run([caption, "a man"], **seen) == (caption, [])


def test_a_caption_stays_if_no_other_is_better():
    captions = ["a dog", "a cat", "a bench", "a man", "a desk"]
    assert run(captions, dog=NONE, cat=NONE, bench=NONE, man=NONE, person=NONE) == ("a dog", [])
