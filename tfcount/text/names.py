"""Checks the words that are taken for a thing's name, since a detector looks for anything that it is given."""

import functools
from typing import NamedTuple

import tensorflow as tf

from tfcount.text import english as en
from tfcount.text import lexicon as lx
from tfcount.text import qualifier_words as qw
from tfcount.text.lexicon import word
from tfcount.text.patterns import matches, replace, take_out
from tfcount.types import Tensor

_ANY, _OF = word(), word(text="of")
_SCRAP = r"(?: (?:[a-z]{1,3}|[^ aeiouy/\d]+)/)"  # Unknown, and too short or without a vowel to be a name
_NOUN = word(lx.NOUN)


class Screened(NamedTuple):
    """Strings `(B,)` of words."""

    name: Tensor
    before: Tensor  # A measure in front of it, such as "percentage of"
    after: Tensor  # What follows a word that ends it
    doubtful: Tensor  # Words that stay in it, though they may be meant otherwise


def screen(phrases: Tensor) -> Screened:
    """Ties with "_" the words that make one name, so that the first is not taken for a colour or a place."""
    text = _tagged(phrases)
    measure = f"(?:{word(lx.MEASURE)}+{_OF}|{word(lx.MAY_MEASURE, lacking=lx.PLURAL)}{_OF})"
    before, text = take_out(text, "", f"{_ANY}??{measure}{word(text=en.DETERMINER)}*", f"{_ANY}*{word(lx.PLURAL)} ")
    units, text = take_out(text, "", f"(?:{word(lx.MEASURE)}+{_OF}|{word(text=en.NUMERAL)}{_OF}?)", f"{_ANY}+ ")
    lettered = f"({word(lacking=lx.PLURAL)}) ([a-z]'?s?)/[A-Z]* $"  # "type b", "grade As"
    text = replace(text, lettered, rf"\1 \2/{lx.NOUN} ")
    ending = f"{word(lx.NO_NAME)}{_ANY}*"
    scraps, text = take_out(text, f"{_ANY}*?{word(lx.NOUN, lacking=lx.ADJECTIVE)}", ending, " ")
    cut, text = take_out(text, f"{_ANY}*?{_NOUN}", f"{word(lx.NO_NAME, text=en.FUNCTION_WORD)}{_ANY}*", " ")

    qualifier = f"{qw.COLOUR}|{qw.SIDE}"
    text = replace(text, rf" ({qualifier})/[A-Z]*{lx.COMPOUND} ([^ ]+{_ANY})", r" \1_\2")
    text = replace(text, rf"^ ({qw.SIDE})/[A-Z]*{lx.COMPOUND} ([^ ]+/[A-Z]*{lx.PLURAL})", r" \1_\2")
    doubts = [
        ("", word(lx.NO_NAME, text=en.FUNCTION_WORD) + "+", ".*"),  # "fewer nuts"
        (f"{_ANY}*", word(text=r"\d+|" + en.SMALL_NUMBER), f"{word(lx.PLURAL)} "),  # "3 apples"
        (f"{_ANY}*", word(lx.MEASURE), " "),  # "hours"
        (f"{_ANY}+", _SCRAP, " "),  # "coin thx", but it may tell two classes apart, as in "cell rbc".
        ("", f"(?:{word(lx.NO_NAME)}|{word(text=qw.SIDE)})", " "),  # "how many left"
        (f"{_ANY}*?", word(lx.PLURAL, lacking=lx.COMPOUND), f"{word(lx.PLURAL)} "),  # "nuts bolts"
        ("", word(text=qw.KNOWN_NOUN, lacking=lx.COMPOUND) + "+", f"{word(text=qw.KNOWN_NOUN, lacking=lx.PLURAL)} "),
        (f"{_ANY}*?", word(text=qw.COLOUR), f"{word(lx.NATURAL, lacking=lx.COMPOUND + lx.ADJECTIVE)}{_NOUN} "),
        ("", word(text="top|bottom|upper|lower|middle|centre|center"), f"{_ANY}*{word(lx.PLURAL)} "),
    ]
    found = [take_out(text, *patterns)[0] for patterns in doubts]
    doubtful = functools.reduce(lambda first, other: tf.where(first == "", other, first), found)
    # A doubtful colour or place is not applied: to count too many is the smaller harm, and it is named.
    is_tied = matches(doubtful, f".*{word(text=qualifier)}")
    text = tf.where(is_tied, replace(text, f" ({qualifier})/[A-Z]* ", r" \1_"), text)
    return Screened(*map(lx.untagged, (text, before + units, cut + scraps, doubtful)))


def is_visible(phrases: Tensor, is_bare: Tensor) -> Tensor:
    """Says whether each could be an object that another lies by. Without an article, "in stock" is an idiom."""
    text = _tagged(phrases)
    unknown = f"(?: [^ /]+/|{word(text='[^ /]+_[^ /]+')})"
    has_head = matches(text, f"{_ANY}*?(?:{word(lx.THING, lx.PLURAL, lacking=lx.MEASURE)}|{unknown})(?:{_OF}.*| )")
    has_head |= ~is_bare & matches(text, f"{_ANY}*?{word(lx.MAY_BE_SEEN, lx.ADJECTIVE)}(?:{_OF}.*| )")
    singled_out = word(text=f"{qw.SIDE}|{qw.ORDINAL}|front|back|ones", lacking=lx.COMPOUND)
    return has_head & ~matches(text, f"{_ANY}*(?:{word(lx.NO_NAME)}|{singled_out}{_NOUN}).*")


def _tagged(phrases: Tensor) -> Tensor:
    """The article in "slices of the cake" ends no name."""
    return replace(lx.tagged(phrases), f"({_OF} {en.DETERMINER})/{lx.NO_NAME}", rf"\1/{lx.LINK}")


def is_action(words: Tensor) -> Tensor:
    """Says whether the first word is of something that can be seen being done, unlike "excluding" or "costing"."""
    return matches(lx.tagged(words), f"{word(lx.ACTION)}.*")
