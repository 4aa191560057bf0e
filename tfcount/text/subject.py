"""Finds what a question asks to count. Every phrasing of one request gives the same subject."""

import functools
import json
import textwrap
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from tfcount.errors import QuestionError
from tfcount.graphs import graph
from tfcount.text import english as en
from tfcount.text import nouns, spelling
from tfcount.text.limits import MAX_QUESTION_LENGTH, TOO_LONG
from tfcount.text.patterns import matches, replace, tidy
from tfcount.types import ParsedQuestions, Tensor

_BATCH = 4096

EMPTY = 'The question is empty. Ask, for example, "How many dogs are there?"'
NOT_A_COUNT = 'The question does not ask for a count. Ask, for example, "How many dogs are there?"'
NO_SUBJECT = 'The question does not say what to count. Ask, for example, "How many dogs are there?"'


def parse(questions: Tensor) -> ParsedQuestions:
    """Reads strings `(B,)`. The `reading` of each is its subject."""
    words = ask_first(to_words(spelling.standard(readable(questions))))
    before, request = split_ask(words)
    kinds, phrase, rest = split_request(request)
    subject, ignored = singular(tidy(phrase)), tidy(before + kinds + rest)
    error = why_refused(questions, subject, is_request(words))
    subject, ignored = (tf.where(error == "", text, "") for text in (subject, ignored))
    return {"subject": subject, "ignored": ignored, "reading": subject, "error": error}


@functools.lru_cache(maxsize=4096)
def understand(question: str) -> tuple[str, str]:
    """The subject and the ignored words of one question. Raises `QuestionError` if it asks for no count."""
    parts = parse_one(_parse_in_graph, question)
    return parts["subject"], parts["ignored"]


def parse_one(parse_batch: Callable[[Tensor], Mapping[str, Tensor]], question: str) -> dict[str, str]:
    """Gives one question to a function like `parse`, and raises its error as a `QuestionError`."""
    parts = {name: text.numpy()[0].decode() for name, text in parse_batch([question.encode(errors="replace")]).items()}
    if error := parts["error"]:
        quoted = json.dumps(textwrap.shorten(question, 80, placeholder=" ..."), ensure_ascii=False)
        raise QuestionError(error if error == EMPTY else f"{quoted}: {error}")
    return parts


def subject_of(question: str) -> str:
    """Returns "" for a question that names nothing to count."""
    return _parse_all([question], "subject")[0]


def head_nouns(questions: Sequence[str]) -> list[str]:
    """The one word that each question counts, such as "car" for "red cars", or "" if it names none."""
    return [subject.partition(" of ")[0].rpartition(" ")[2] for subject in _parse_all(questions, "subject")]


def are_qualified(questions: Sequence[str]) -> list[bool]:
    """Whether each question says more than its subject, such as "on the bench"."""
    return [bool(ignored) for ignored in _parse_all(questions, "ignored")]


def _parse_all(questions: Sequence[str], part: str) -> list[str]:
    found: dict[str, str] = {}
    for start in range(0, len(distinct := list(dict.fromkeys(questions))), _BATCH):
        batch = distinct[start : start + _BATCH]
        values = _parse_in_graph([text.encode(errors="replace") for text in batch])[part].numpy()
        found.update(zip(batch, (value.decode() for value in values), strict=True))
    return [found[question] for question in questions]


_parse_in_graph = graph(parse, [tf.TensorSpec([None], tf.string)])


# The steps of `parse`. Between them, each word has one space in front, and the text one more at its end.


def readable(questions: Tensor) -> Tensor:
    """Mends bytes that are not UTF-8, and empties a question that is too long."""
    return tf.where(_is_too_long(questions), "", tf.strings.unicode_transcode(questions, "UTF-8", "UTF-8"))


def split_ask(words: Tensor) -> tuple[Tensor, Tensor]:
    """Returns what comes before "how many", unless it is mere politeness, and what comes after."""
    before = tf.where(asks(words), replace(words, f"(?:{en.ASKS}) .*", " "), " ")
    before = replace(before, f"^(?: (?:{en.POLITE}|{en.PREAMBLE}|{en.FILLER}|{en.DETERMINER}|{en.PICTURE}))+ $", " ")
    return before, tf.where(asks(words), replace(words, f"^.*?(?:{en.ASKS}) ", " "), words)


def split_request(request: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Splits "different kinds of the red cars are on the road" into "different kinds of", "red cars", "on the road"."""
    request = replace(request, f"^(?: (?:{en.DETERMINER}|{en.IDLE_ADJECTIVE}|(?:number|amount) of|how many))+ ", " ")
    with_kinds = f"^((?: {en.DIFFERENT})?(?: {en.KINDS} of)?)(?: {en.DETERMINER})*( .*)"
    kinds, request = replace(request, with_kinds, r"\1 "), replace(request, with_kinds, r"\2")
    phrase, rest = _split_noun_phrase(request)
    return kinds, phrase, replace(replace(rest, f"(?: {en.FILLER}| in this)+ $", " "), f"^(?: {en.FILLER})+ ", " ")


def asks(words: Tensor) -> Tensor:
    return matches(words, f".*(?:{en.ASKS}) .*")


def is_request(words: Tensor) -> Tensor:
    """Says whether the words ask for a count, outright or by naming a thing."""
    return ~tf.where(asks(words), _asks_for_a_label(words), _is_sentence(words))


def why_refused(questions: Tensor, subject: Tensor, is_request: Tensor) -> Tensor:
    error = tf.where(is_request, tf.where(matches(subject, r".*\p{L}.*"), "", NO_SUBJECT), NOT_A_COUNT)
    is_empty = matches(readable(questions), r"[\s\p{Z}?]*")
    return tf.where(_is_too_long(questions), TOO_LONG, tf.where(is_empty, EMPTY, error))


def _is_too_long(questions: Tensor) -> Tensor:
    characters = tf.strings.length(tf.strings.unicode_transcode(questions, "UTF-8", "UTF-8"), unit="UTF8_CHAR")
    return characters > MAX_QUESTION_LENGTH


def to_words(questions: Tensor) -> Tensor:
    text = replace(tf.strings.lower(questions, "utf-8"), r"[\x{2018}\x{2019}`]", "'")
    text = replace(replace(text, "&", " and "), r"\(e?s\)", "")
    text = replace(text, rf"\b({en.PLURAL}) *[,/] *({en.PLURAL})\b", r"\1 and \2")
    text = replace(" " + text + " ", r"[^\p{L}\p{M}\p{N}'-]+", " ")
    text = replace(replace(text, " ['-]+", " "), "['-]+ ", " ")
    text = replace(replace(text, " +", " "), en.PLURAL_MODIFIER, r" \1_\2 ")
    text = replace(text, f"_({en.ENDS_PHRASE}|{en.PARTICIPLE}|of|and|or) ", r" \1 ")  # "sports are" is no compound.
    return replace(replace(text, en.CAN, r" \1_\2 "), en.PHRASAL, r" \1_\2 ")


def ask_first(words: Tensor) -> Tensor:
    """Turns "what is the dog count" and "dogs: how many" round."""
    is_bare = matches(words, f"(?: (?:{en.POLITE}|{en.PREAMBLE}|{en.FILLER}))* how many ")
    words = tf.where(is_bare, words, replace(words, "^( .+) how many $", r" how many\1 "))
    is_in_order = matches(words, f".* (?:how many|{en.PRONOUN}|to|please|the) count |.* how many .*")
    return tf.where(is_in_order, words, replace(words, "^(?: what is| what's)?( .+) count $", r" how many\1 "))


def _asks_for_a_label(words: Tensor) -> Tensor:
    """Tells "the number of the bus" from "the number of the buses"."""
    is_of_one_thing = matches(words, ".* (?:number|total|amount|no) of (?:the|this|that) .*")
    return is_of_one_thing & ~matches(words, f".* (?:how many|{en.PLURAL}|{en.UNCHANGING}) .*")


def _is_sentence(words: Tensor) -> Tensor:
    """Tells "What colour is the bus?" from a bare noun phrase, such as "people who are sitting"."""
    main_clause = replace(words, f"(.) (?:that|which|who|whose) {en.VERB} .*", r"\1 ")
    main_clause = replace(main_clause, f"([^ ])(?: {en.FILLER})+ $", r"\1 ")
    main_clause = replace(main_clause, f"^(?: (?:{en.DETERMINER}|of))+ ", " ")
    patterns = (
        f" {en.COMMAND} .+| {en.NEVER_A_NOUN} .*| (?:help|yes|no) ",
        f".* (?:{en.QUESTION_WORD}|{en.PRONOUN}) .*|.* {en.VERB} .+",
        " [^ ]+ (?:the|this|these|my) .+",  # "crop the image"
        f" [^ ]*[^s ] of (?:the|this|these|my) .+| {en.KINDS} of .+",  # "age of the coins"
    )
    return matches(main_clause, "|".join(patterns)) & ~matches(words, "(?: a)? can (?:of .*)?")


def _split_noun_phrase(request: Tensor) -> tuple[Tensor, Tensor]:
    """Cuts at the first word that cannot be part of what is counted."""
    request = replace(request, "^ can ($|of |are |is |can )", r" can_ \1")
    cuts = (
        rf"()( {en.ENDS_PHRASE} )",
        rf"([^ ])( {en.PARTICIPLE} (?:$|{en.ENDS_PHRASE} |{en.DETERMINER} ))",
        rf"( {en.UNCHANGING})( (?:and|or) )",
    )
    for cut in cuts:
        request = replace(request, cut, r"\1|\2")
    # A plural ends the phrase too ("~"), but not in "slices of pizza" or "Adidas shoes".
    request = replace(request, rf"\b({en.PLURAL}) ", r"\1~ ")
    request = replace(replace(request, f"~ (of |{en.PLURAL}[~|])", r" \1"), "~", "|")
    request = replace(request, rf" of ((?:{en.DETERMINER} )?{en.PICTURE}|the same) ", r"| of \1 ")
    request = replace(request, r"( (?:of|and|or))\|", r"|\1")
    return replace(request, r"\|.*", " "), replace(replace(request + "|", r"^[^|]*", ""), r"\|", "")


def singular(phrases: Tensor) -> Tensor:
    """Makes the noun that is counted singular: "red car", "box of carrots"."""
    head, complement = replace(phrases, " of .*", ""), replace(phrases, "^.*?( of .*)?$", r"\1")
    return nouns.singular(head) + complement
