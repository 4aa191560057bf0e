"""Splits a question about several kinds of thing into a request for each."""

import tensorflow as tf

from tfcount.text import english as en
from tfcount.text import qualifier_words as qw
from tfcount.text.patterns import has_words, replace
from tfcount.types import Tensor

_COMMA = "zcommaz"  # Punctuation does not survive the splitting into words, so this word stands for it.
_AND = rf"(?: (?:{_COMMA}|and|or|plus|also))+\b"


def mark_commas(questions: Tensor) -> Tensor:
    return replace(questions, r"[,;/+|\n\x{3001}\x{ff0c}]", f" {_COMMA} ")


def keep_list_commas(words: Tensor) -> Tensor:
    """Drops the commas around politeness, and those that start or end a clause."""
    words = replace(words, rf"(?: {_COMMA})+( (?:{en.ENDS_PHRASE}|{en.ASKS[1:]}|thanks?|exactly|$)\b| $)", r"\1")
    words = replace(words, rf"\b({en.POLITE}|{en.PICTURE}|how many)(?: {_COMMA})+", r"\1")
    return replace(words, f"^(?: {_COMMA})+", "")


def without_commas(words: Tensor) -> Tensor:
    return replace(words, f" {_COMMA}", "")


def split(requests: Tensor) -> tuple[Tensor, Tensor]:
    """Returns every request's items in one flat list, and for each the index of its request.

    In "cats and dogs on the sofa", each item gets the words "on the sofa". A second "how many" starts afresh.
    """
    requests = replace(requests, r" (?:as well as|along with|together with) ", " and ")
    requests = replace(requests, rf"\b({qw.COLOUR}){_AND} ({qw.COLOUR})\b", r"\1 \2")
    requests = replace(requests, rf"\b({qw.COLOUR}){_AND} ({qw.COLOUR})\b", r"\1 \2")  # For a third colour
    clauses, request_of = _split_at_marks(replace(requests, rf"(?:{_AND})? (?:how many|(?:the )?number of) ", " ; "))
    ends = rf"^(.*?)(?:( {en.PLURAL})( [a-z]{{2,}}(?:ing|ed) )|( {en.ENDS_PHRASE} ))"
    clauses = replace(replace(clauses, "^ can ", " can_ "), ends, r"\1\2|\3\4")
    names, shared = replace(clauses, r"\|.*", " "), replace(replace(clauses + "|", r"^[^|]*", ""), r"\|", "")
    items, clause_of = _split_at_marks(_mark_items(names))
    items = without_commas(replace(items + tf.gather(shared, clause_of) + " ", " +", " "))
    return items, tf.gather(request_of, clause_of)


def _mark_items(names: Tensor) -> Tensor:
    """A comma or an "and" ends an item only after a noun, unlike in "old, worn coins" or "salt and pepper shakers"."""
    names = replace(names, rf"\b({qw.COLOUR}|{qw.STATE}){_AND} ([^ ]+ [^ ])", r"\1 \2")
    names = replace(names, rf"\b({en.PLURAL}|{en.UNCHANGING}|{qw.KNOWN_NOUN}|{qw.KNOWN_COMPOUND}){_AND}", r"\1 ;")
    ends_in_one_word = tf.strings.regex_full_match(names, rf".*(?:{_AND}| ;)(?: {en.DETERMINER})? [^ ]+ ")
    names = tf.where(ends_in_one_word & ~_is_adjectives_then_noun(names), replace(names, _AND, " ;"), names)
    is_bare_list = tf.strings.regex_full_match(names, rf"(?: {qw.KNOWN_NOUN}){{2,}} |(?: {en.PLURAL}){{3,}} ")
    return tf.where(is_bare_list, replace(names, rf"\b({en.PLURAL}) \b", r"\1 ; "), names)


def _is_adjectives_then_noun(names: Tensor) -> Tensor:
    """People who put commas between adjectives sometimes put one after the last."""
    adjective = rf"(?:{qw.COLOUR}|{qw.STATE}|[a-z]+(?:ish|ful|ous))"
    return tf.strings.regex_full_match(names, rf".* {adjective} {_COMMA} (?:.* )?{en.PLURAL} ")


def _split_at_marks(texts: Tensor) -> tuple[Tensor, Tensor]:
    """Leaves out empty parts, but for one of a text that has no other."""
    parts = tf.strings.split(texts, ";")
    is_kept, owners = has_words(parts.values), parts.value_rowids()
    kept = tf.math.unsorted_segment_sum(tf.cast(is_kept, tf.int32), owners, parts.nrows())
    is_first = tf.range(tf.size(owners, tf.int64)) == tf.gather(parts.row_starts(), owners)
    is_kept |= is_first & (tf.gather(kept, owners) == 0)
    return tf.boolean_mask(parts.values, is_kept), tf.boolean_mask(owners, is_kept)
