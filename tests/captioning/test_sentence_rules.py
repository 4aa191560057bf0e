import numpy as np
import pytest
import tensorflow as tf

from tfcount.captioning.beam_search import beam_search
from tfcount.captioning.sentence_rules import SentenceRules
from tfcount.text.vocabulary import END, Vocabulary

SLIPS = [
    "a bed with a bed",
    "a bed with two beds in it",
    "a vase with a white flowers",
    "a man standing with a",
    "a dog sitting on",
    "a plate of food and",
    "two giraffe in a field",
    "a elephant in a field",
    "an man in a field",
    "a tree filled with trees",
    "a bus on a train tracks",
    "a woman and a woman play tennis",
]
SENTENCES = [
    "a bed with a pillow",
    "a train on train tracks",
    "a vase with white flowers",
    "a black and white photo of a black dog",
    "two giraffes in a field",
    "an elephant next to a used car",
    "a bus with its lights on",
    "a tennis player on a tennis court",
    "a baseball players glove",
    "a pair of scissors",
    "a glass of wine",
]
VOCABULARY = Vocabulary().extended((f"{text} flower giraffe player track".split() for text in SLIPS + SENTENCES), 1)


def count_slips(caption):
    ids, rules = [*VOCABULARY.encode(caption.split()), END], SentenceRules(VOCABULARY)
    so_far = (np.where(np.arange(len(ids)) < step, ids, END).astype(np.int32) for step in range(len(ids)))
    return sum(rules(tf.constant(row), step)[ids[step]].numpy() for step, row in enumerate(so_far))


@pytest.mark.parametrize("caption", SLIPS)
def test_a_slip_is_seen(caption):
    assert count_slips(caption) == 1


@pytest.mark.parametrize("caption", SENTENCES)
def test_a_sentence_has_none(caption):
    assert count_slips(caption) == 0


def test_the_search_writes_the_likeliest_caption_without_a_slip():
    steps = [{"a": 1}, {"bed": 1}, {"with": 1}, {"a": 1}, {"": 0.5, "bed": 0.4, "pillow": 0.1}, {"": 1}, {"": 1}]
    table = np.full((len(steps), len(VOCABULARY)), 1e-9, np.float32)
    for row, chances in zip(table, steps, strict=True):
        for word, chance in chances.items():
            row[VOCABULARY.encode([word])[0] if word else END] = chance

    def write(rules):
        def predict(step):
            return tf.gather(np.log(table), step), step

        best = beam_search(predict, lambda step, *_: step + 1, tf.zeros((1, 3), tf.int32), 6, 0.0, rules)
        return " ".join(VOCABULARY.words[index] for index in best.token_ids[0, : best.num_words[0]])

    assert write(None) == "a bed with a"
    assert write(SentenceRules(VOCABULARY)) == "a bed with a pillow"
