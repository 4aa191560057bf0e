import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfcount import QuestionError
from tfcount.text.subject import parse, understand

FORMS = (
    "How many {} are there?",
    "how many {}",
    "how many {} are in the picture ?",
    "Count the {}",
    "number of {}",
    "{}",
    "all the {}",
    "{}: how many?",
    "Try to count the {}",
    "Let's count {}",
    "I'd like you to count all of the {}",
    "Look at the image and count the {}",
    "In this picture, count the {}",
    "How many {} can you count?",
    "Can you count the {}, please?",
    "In this photo, how many {} can you see?",
    "What is the total number of {} shown?",
)
PLURALS = (
    "dog/dogs person/people woman/women child/children bus/buses bus/busses bench/benches knife/knives mouse/mice "
    "sheep/sheep ski/skis scissors/scissors tie/ties tv/tvs tv/tv's puppy/puppies cookie/cookies tomato/tomatoes "
    "horse/horses vase/vases box/boxes can/cans trash_can/trash_cans wine_glass/wine_glasses cactus/cacti "
    "sports_ball/sports_balls parking_meter/parking_meters dining_table/dining_tables red_car/red_cars "
    "slice_of_pizza/slices_of_pizza can_opener/can_openers black_and_white_cow/black_and_white_cows café/cafés"
)


@pytest.mark.parametrize("pair", PLURALS.split())
def test_every_phrasing_gives_one_subject(pair):
    singular, plural = pair.replace("_", " ").split("/")
    questions = [singular, f"Count every {singular}", f"What is the {singular} count?"]
    questions += [form.format(plural) for form in FORMS]
    assert {understand(text) for question in questions for text in (question, question.upper())} == {(singular, "")}


@pytest.mark.parametrize(
    ("question", "subject", "ignored"),
    [
        ("How many people are sitting on the bench?", "person", "sitting on the bench"),
        ("people sitting on the bench", "person", "sitting on the bench"),
        ("people who are sitting", "person", "who are sitting"),
        ("How many chairs are in this room?", "chair", "in this room"),
        ("How many of the bananas are ripe?", "banana", "ripe"),
        ("How many kinds of fruit are there?", "fruit", "kinds of"),
        ("How many wheels does the bus have?", "wheel", "does the bus have"),
        ("How many kids playing?", "kid", "playing"),
        ("On the left, how many cars?", "car", "on the left"),
        ("How many flying birds?", "flying bird", ""),
        ("How many Adidas shoes?", "adidas shoe", ""),
        ("How many cats and dogs are there?", "cat", "and dogs"),
        ("sheep or goats", "sheep", "or goats"),
        ("How many dogs, cats and birds?", "dog", "and cats and birds"),
        ("How many kids play soccer?", "kid", "play soccer"),
        ("How many different coins?", "coin", "different"),
    ],
)
def test_what_narrows_a_question_is_reported(question, subject, ignored):
    assert understand(question) == (subject, ignored)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        *((text, "empty") for text in ("", "  ", "?")),
        *((text, "does not say what") for text in ("How many?", "how many are there", "count", "12", "🐶")),
        ("dog " * 300, "longer than 1000"),
        *(
            (text, "does not ask for a count")
            for text in (
                "What colour is the bus?",
                "Is there a dog?",
                "Are there two dogs?",
                "Where is the dog",
                "How old is the man?",
                "How much water is there?",
                "describe the image",
                "the dog is brown",
                "hello",
                "thanks",
                "describe",
                "crop the image",
                "colour of the coins",
                "the age of the coins",
                "What is the number of the bus?",
            )
        ),
    ],
)
def test_other_text_gets_a_message(question, cause):
    with pytest.raises(QuestionError, match=cause):
        understand(question)


@given(st.lists(st.text() | st.binary() | st.sampled_from(FORMS), min_size=1, max_size=4))
def test_any_text_gives_a_subject_or_an_error_whatever_its_batch(questions):
    together = parse(tf.constant([text if isinstance(text, bytes) else text.encode() for text in questions]))
    for row, question in enumerate(questions):
        alone = {name: values[0].numpy() for name, values in parse(tf.constant([question])).items()}
        assert alone == {name: values[row].numpy() for name, values in together.items()}
        assert bool(alone["subject"]) != bool(alone["error"])
