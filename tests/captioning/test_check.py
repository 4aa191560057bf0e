"""The counter's objections, with a search that picks the first of some captions that the redirects leave standing."""

import types

import numpy as np
import pytest

from tfcount.captioning import counter_check
from tfcount.text import coco_words, whole_question
from tfcount.text.noun_forms import CountableNouns
from tfcount.text.vocabulary import UNKNOWN, Vocabulary

VOCABULARY = Vocabulary().extended(
    ["a two three some man dog dogs puppy cat hot with on bench desk trees tripod game".split()], 1
)
NOUNS = CountableNouns(
    ["a coin|coins", "a tripod|tripods", "a baseball|baseballs", "a golf ball|golf balls", "rice"], ["game|games"]
)
NONE, DOUBT = (0, 0.95, 0), (0, 0.3, 0)  # The count, its confidence, and the start of its range


def run(captions, **seen):
    def verify(noun):
        count, confidence, low = seen.get(noun.replace(" ", "_"), (1, 0.95, 1))
        return types.SimpleNamespace(count=count, confidence=confidence, low=low)

    def search(redirects):
        ids = next(ids for text in captions if UNKNOWN not in (ids := redirects[VOCABULARY.encode(text.split())]))
        return {"words": [VOCABULARY.words[index].encode() for index in ids], "num_words": len(ids)}

    row, answered = counter_check.Check(verify, VOCABULARY, NOUNS).corrected(search(np.arange(len(VOCABULARY))), search)
    return " ".join(counter_check.words_of(row)) + "?" * row.get("unsure", False), list(map(str, answered))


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
    assert run(["two dogs with two trees"], dogs=(3, 0.9, 3)) == ("two dogs with two trees?", [])


def test_the_counter_understands_every_name():
    assert all(whole_question.understand(name)["subject"] for name in coco_words.classes_by_name())


@pytest.mark.parametrize(
    ("caption", "seen"),
    [
        ("a dog", {"dog": DOUBT}),
        ("a tripod", {"tripod": (0, 0.8, 0)}),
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
    assert run(captions, dog=NONE, cat=NONE, bench=NONE, man=NONE, person=NONE) == ("a dog?", [])


def test_a_noun_that_is_no_coco_class_is_checked_too():
    assert run(["a man with a tripod", "a man"], tripod=NONE) == ("a man", ['"tripod": the counter found none'])


@pytest.mark.parametrize(
    ("caption", "things"),
    [
        ("a man at a baseball game", ["person"]),
        ("two coins and a baseball", ["coin", "baseball"]),
        ("a golf ball in rice with a hot dog", ["golf ball", "hot dog"]),
    ],
)
def test_which_nouns_can_be_counted(caption, things):
    assert [own.thing for own in NOUNS.mentions(caption.split())] == things


@pytest.mark.parametrize(
    ("named", "seen", "expected"),
    [
        ("some coins on a table", (18, 0.9, 18, 18), "18 coins on a table"),
        ("a golf ball on a table", (40, 0.1, 33, 52), "about 40 golf balls on a table"),
        ("some coins on a table", (40, 0.1, 10, 90), "some coins on a table"),
        ("a coin on a table", (1, 0.9, 1, 1), "a coin on a table"),
        ("some rice on a table", (40, 0.9, 40, 40), "some rice on a table"),
        ("some coins on a table", (0, 0.9, 0, 0), "some coins on a table?"),
    ],
)
def test_a_name_gets_the_counter_s_number(named, seen, expected):
    def verify(noun):
        values = (0, 0.9, 0, 0) if "table" in noun else seen
        return types.SimpleNamespace(
            **dict(zip(("count", "confidence", "low", "high"), values, strict=True)), capped=False
        )

    words = named.encode().split()
    is_setting = np.arange(16) >= len(words) - 3
    first = {"words": words, "num_words": len(words), "is_named": True, "unsure": False}
    first |= dict.fromkeys(("boxes", "weights", "attention"), is_setting)
    row, _ = counter_check.Check(verify, VOCABULARY, NOUNS).corrected(first, search=None)
    assert " ".join(counter_check.words_of(row)) + "?" * row["unsure"] == expected
    assert row["boxes"][: row["num_words"]].tolist() == [False] * (row["num_words"] - 3) + [True] * 3
