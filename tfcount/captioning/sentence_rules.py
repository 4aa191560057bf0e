"""Spots slips of English grammar in a caption so far, in stock TensorFlow ops, so that the search can avoid them.

CIDEr rewards common phrases and not sentences, so a captioner that is trained on it makes these.
"""

import re
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfcount.text import coco_words
from tfcount.text.vocabulary import END, Vocabulary
from tfcount.types import Tensor

_DETERMINERS = "a an the some its his their several many two three four five six another each"
_JOINING = "of on in with and or at to by for from into onto near next under behind beside is are that has while as 's"
_MAY_END = {"on", "by", "in", "behind", "two"}  # As in "with the lights on"
_AFTER_AN_ENDING_WORD = "light lights turned hat tie helmet look looks looking passing standing walking passes walks"
_NOUNS_IN_ING = {
    "building",
    "ceiling",
    "clothing",
    "painting",
    "ring",
    "frosting",
    "icing",
    "wing",
    "string",
    "railing",
}


class SentenceRules:
    """Grammar penalties for constrained beam search: how many errors each next word would make:

    - ending on a word that needs another: "with a";
    - heading two phrases with one noun: "a bed with a bed", but not "a train on train tracks";
    - a plural after "a", or a singular object after a number: "a white flowers", "two giraffe";
    - "a" before a vowel, or "an" before a consonant.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        words, small = vocabulary.words, {*_DETERMINERS.split(), *_JOINING.split()}
        known = set(words) - small
        singular_of = {coco_words.plural(word): word for word in words if len(word) > 2}
        singular_of = {many: one for many, one in singular_of.items() if many != one and many in known}
        self._lemmas = np.array(vocabulary.encode(singular_of.get(word, word) for word in words), np.int32)

        def having(test: Callable[[str], object]) -> np.ndarray:
            return np.array([bool(test(word)) for word in words])

        self._is_end = np.arange(len(words)) == END
        is_verb = having(lambda word: re.fullmatch(".+ing|.{4,}ed", word) and word not in _NOUNS_IN_ING)
        self._ends_phrase = self._is_end | is_verb | having(small.__contains__)
        self._is_adjective = having(coco_words.ADJECTIVES.__contains__)
        self._needs_more, self._may_end = having(lambda word: word in small - _MAY_END), having(_MAY_END.__contains__)
        self._allows_ending = having(_AFTER_AN_ENDING_WORD.split().__contains__)
        self._is_a, self._is_an = having("a".__eq__), having("an".__eq__)
        self._is_number, self._is_plural = having(coco_words.NUMBERS.__contains__), having(singular_of.__contains__)
        self._is_one_object = having(
            lambda word: coco_words.classes_by_name().get(word) and word in singular_of.values()
        )
        self._is_one_object &= ~self._is_adjective
        names = coco_words.classes_by_name()
        self._is_person = having(lambda word: names.get(word) == "person" and word not in coco_words.MAY_DESCRIBE)
        # The plurals that end a name of two words, as in "train tracks"
        self._ends_name = having({name.split()[1] for name in names if " " in name}.__contains__) & self._is_plural
        self._starts_name = having({name.split()[0] for name in names if " " in name}.__contains__)
        self._has_vowel = having(re.compile("(?!uni|us[eu]|ut|ur|eu|one$)[aeiou]|hour|suv$").match)

    def __call__(self, token_ids: Tensor, step: Tensor) -> Tensor:
        """`token_ids (..., T)` holds `step` words so far. Returns the slips for each next word, `(..., V)`."""
        position = tf.range(token_ids.shape[-1])

        def word_at(index: Tensor) -> Tensor:
            """Gives `END`, which is 0, before the first word."""
            return tf.reduce_sum(tf.where(position == index, token_ids, 0), axis=-1, keepdims=True)

        last = word_at(step - 1)
        is_dangling = tf.gather(self._needs_more, last)
        is_dangling |= tf.gather(self._may_end, last) & ~tf.gather(self._allows_ending, word_at(step - 2))

        is_noun = ~tf.gather(self._ends_phrase | self._is_adjective, token_ids)
        is_head = is_noun & tf.gather(self._ends_phrase, tf.roll(token_ids, -1, axis=-1)) & (position < step - 1)
        is_same = tf.gather(self._lemmas, token_ids) == tf.gather(self._lemmas, last)
        is_repeated = tf.reduce_any(is_head & is_same, axis=-1, keepdims=True)

        is_compound = tf.gather(self._ends_name, last) & tf.gather(self._starts_name, word_at(step - 2))
        may_open = ~tf.gather(self._is_adjective, token_ids) & (position < step - 1 - tf.cast(is_compound, tf.int32))
        opener = word_at(tf.reduce_max(tf.where(may_open, position, -1), axis=-1, keepdims=True))
        disagrees = tf.gather(self._is_a | self._is_an, opener) & tf.gather(self._is_plural, last)
        disagrees |= tf.gather(self._is_number, opener) & tf.gather(self._is_one_object, last)

        slips = (is_dangling & self._is_end) | ((is_repeated | disagrees) & self._ends_phrase)
        slips |= is_repeated & tf.gather(self._is_person, last)  # Such a noun heads its phrase, whatever follows.
        slips |= (tf.gather(self._is_a, last) & self._has_vowel) | (tf.gather(self._is_an, last) & ~self._has_vowel)
        return tf.cast(slips, tf.float32)
