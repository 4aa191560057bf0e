import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfcount import QuestionError
from tfcount.text import qualifiers, subject, whole_question


def kinds_of(question):
    kinds = whole_question.understand(question)["reading"].split(";")
    return [qualifiers.Reading(*kind.split("|")) for kind in kinds]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How many dogs are there?", {"noun": "dog"}),
        ("how many purple cars", {"noun": "car", "colours": "purple"}),
        ("How many buses are pink?", {"noun": "bus", "colours": "pink"}),
        ("black and white cows", {"noun": "cow", "colours": "black white"}),
        ("cars that aren't red", {"noun": "car", "colours": "red", "flags": "c"}),
        ("non-red cars", {"noun": "car", "colours": "non red", "flags": "c"}),
        ("orange slices", {"noun": "orange slice"}),
        ("slices of red pepper", {"noun": "slice of red pepper"}),
        ("cars on the left", {"noun": "car", "place": "on the left"}),
        ("cars not on the left", {"noun": "car", "place": "on the right"}),
        ("dogs in the top-left corner of the photo", {"noun": "dog", "place": "in the top left corner"}),
        ("the left giraffe", {"noun": "giraffe", "place": "left", "flags": "s"}),
        ("left hands", {"noun": "left hand"}),
        ("chairs to the left of the bed", {"noun": "chair", "condition": "to the left of the bed", "other": "bed"}),
        ("sitting people", {"noun": "person", "condition": "sitting"}),
        ("playing cards", {"noun": "playing card"}),
        ("people who are not sitting", {"noun": "person", "condition": "sitting", "flags": "n"}),
        ("helmeted people", {"noun": "person", "condition": "with a helmet", "other": "helmet"}),
        ("people without hats", {"noun": "person", "condition": "with hats", "other": "hat", "flags": "n"}),
        ("how many men are n't in hats ?", {"noun": "man", "condition": "in hats", "other": "hat", "flags": "n"}),
        ("How many are wearing glasses?", {"noun": "person", "condition": "wearing glasses", "other": "eyeglasses"}),
        ("people in red", {"noun": "person", "condition": "in red", "other": "shirt", "other_colours": "red"}),
        ("On the table, how many cups?", {"noun": "cup", "condition": "on the table", "other": "table"}),
        ("count everything", {"noun": "object"}),
        ("Hi, please count the dogs, thanks", {"noun": "dog"}),
        ("salt and pepper shakers", {"noun": "salt and pepper shaker"}),
        ("jalapeños", {"noun": "jalapeños"}),
    ],
)
def test_a_qualifier_is_read(question, expected):
    (kind,) = kinds_of(question)
    assert {name: value for name, value in kind._asdict().items() if value and name != "label"} == expected
    assert whole_question.understand(question)["ignored"] == ""


@pytest.mark.parametrize(
    "question",
    [
        *(f"cats{joint}dogs" for joint in (" and ", ", ", ",", "; ", " & ", "/", " + ", " or ", " plus ", "\n", " ")),
        "CATS AS WELL AS DOGS",
        "a cat and a dog",
        "Count the cats, and the dogs.",
        "How many cats are there, and how many dogs?",
        "How many cats? How many dogs?",
    ],
)
def test_a_list_however_it_is_typed(question):
    assert [tuple(kind) for kind in kinds_of(question)] == [(noun, noun, *[""] * 6) for noun in ("cat", "dog")]
    assert whole_question.understand(question)["subject"] == "cat, dog"


def test_the_kinds_of_a_list_share_a_condition_but_not_their_colours():
    kinds = kinds_of("How many red cars, buses and teddy bears are on the road?")
    assert [(kind.label, kind.colours) for kind in kinds] == [("red car", "red"), ("bus", ""), ("teddy bear", "")]
    assert {kind.condition for kind in kinds} == {"on the road"}


@pytest.mark.parametrize(
    ("question", "noun", "ignored"),
    [
        ("How many people are from France?", "person", "from france"),
        ("coins older than 100 years", "coin", "older than 100 years"),
        ("How many different kinds of fruit?", "fruit", "different kinds of"),
        ("people on the boat on the left", "person", "on the left"),
        ("people next to a dog and a cat", "person", "and a cat"),
        ("people who are not sneezing", "person", "not sneezing"),
        ("small, round, old, shiny, Greek, worn coins", "coin", "small round old shiny greek worn"),
        (", ".join(["cats"] * whole_question.MOST_KINDS + ["dogs"]), "cat", "dogs"),
    ],
)
def test_what_is_not_read_is_named(question, noun, ignored):
    assert (kinds_of(question)[0].noun, whole_question.understand(question)["ignored"]) == (noun, ignored)
    assert whole_question.HAS_UNREAD_WORDS in kinds_of(question)[0].flags


@pytest.mark.parametrize(
    "question", ["Wie viele Münzen?", "¿Cuántos perros hay?", "combien de chats", "有多少猫", "кошки"]
)
def test_another_language_is_not_passed_off_as_understood(question):
    assert whole_question.looks_foreign(question) and whole_question.understand(question)["ignored"]


@pytest.mark.parametrize("question", ["", "?", "How many are there?", "What colour is the bus?", "dogs " * 300])
def test_it_refuses_what_the_subject_s_reader_does(question):
    with pytest.raises(QuestionError) as own:
        whole_question.understand(question)
    with pytest.raises(QuestionError) as other:
        subject.understand(question)
    assert str(own.value) == str(other.value)


WORDS = "how many red cars and , dogs not on the left wearing hats of | ; _ are sitting without é 3 ?".split()


@given(
    st.lists(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(WORDS)).map(" ".join)), min_size=1, max_size=4)
)
def test_any_text_gives_whole_readings_whatever_its_batch(questions):
    together = whole_question.parse_all(questions)
    for at, question in enumerate(questions):
        assert whole_question.parse_all([question]) == {name: [own[at]] for name, own in together.items()}
        assert bool(together["error"][at]) != bool(reading := together["reading"][at])
        assert all(kind.count("|") == 7 for kind in filter(None, reading.split(";")))
    assert whole_question.fields(tf.constant(together["reading"])).noun.shape == (len(questions),)
