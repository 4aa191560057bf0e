"""Finds what a question asks to count. Every phrasing of one request gives the same subject."""

import functools
import json
import textwrap
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from tfcount.errors import QuestionError
from tfcount.text import english as en
from tfcount.text import nouns
from tfcount.text.limits import MAX_QUESTION_LENGTH, TOO_LONG
from tfcount.types import ParsedQuestions, Tensor

_BATCH = 4096

EMPTY = 'The question is empty. Ask, for example, "How many dogs are there?"'
NOT_A_COUNT = 'The question does not ask for a count. Ask, for example, "How many dogs are there?"'
NO_SUBJECT = 'The question does not say what to count. Ask, for example, "How many dogs are there?"'


def parse(questions: Tensor) -> ParsedQuestions:
    """Reads strings `(B,)`. The `reading` of each is its subject."""
    questions = tf.strings.unicode_transcode(questions, "UTF-8", "UTF-8")
    too_long = tf.strings.length(questions, unit="UTF8_CHAR") > MAX_QUESTION_LENGTH
    words = _ask_first(_words(tf.where(too_long, "", questions)))

    asks = _matches(words, f".*(?:{en.ASKS}) .*")
    before = tf.where(asks, _replace(words, f"(?:{en.ASKS}) .*", " "), " ")
    request = tf.where(asks, _replace(words, f"^.*?(?:{en.ASKS}) ", " "), words)
    request = _replace(request, f"^(?: (?:{en.DETERMINER}|{en.IDLE_ADJECTIVE}|number|amount|how many))+ ", " ")
    with_kinds = f"^((?: {en.DIFFERENT})?(?: {en.KINDS} of)?)(?: {en.DETERMINER})*( .*)"
    kinds, request = _replace(request, with_kinds, r"\1 "), _replace(request, with_kinds, r"\2")
    phrase, rest = _split_noun_phrase(request)

    before = _replace(before, f"^(?: (?:{en.POLITE}|{en.PREAMBLE}|{en.FILLER}|{en.DETERMINER}|{en.PICTURE}))+ $", " ")
    rest = _replace(_replace(rest, f"(?: {en.FILLER}| in this)+ $", " "), f"^(?: {en.FILLER})+ ", " ")
    subject, ignored = _singular(_tidy(phrase)), _tidy(before + kinds + rest)

    error = tf.where(_matches(subject, r".*\p{L}.*"), "", NO_SUBJECT)
    error = tf.where(tf.where(asks, _asks_for_a_label(words), _is_sentence(words)), NOT_A_COUNT, error)
    error = tf.where(too_long, TOO_LONG, tf.where(_matches(questions, r"[\s\p{Z}?]*"), EMPTY, error))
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


_parse_in_graph = tf.function(parse, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)


def _words(questions: Tensor) -> Tensor:
    text = _replace(tf.strings.lower(questions, "utf-8"), r"[\x{2018}\x{2019}`]", "'")
    text = _replace(_replace(text, "&", " and "), r"\(e?s\)", "")
    text = _replace(text, rf"\b({en.PLURAL}) *[,/] *({en.PLURAL})\b", r"\1 and \2")
    text = _replace(" " + text + " ", r"[^\p{L}\p{M}\p{N}'-]+", " ")
    text = _replace(_replace(text, " ['-]+", " "), "['-]+ ", " ")
    text = _replace(_replace(text, " +", " "), en.PLURAL_MODIFIER, r" \1_\2 ")
    text = _replace(text, f"_({en.ENDS_PHRASE}|{en.PARTICIPLE}|of|and|or) ", r" \1 ")  # "sports are" is no compound.
    return _replace(_replace(text, en.CAN, r" \1_\2 "), en.PHRASAL, r" \1_\2 ")


def _ask_first(words: Tensor) -> Tensor:
    """Turns "what is the dog count" and "dogs: how many" round."""
    is_bare = _matches(words, f"(?: (?:{en.POLITE}|{en.PREAMBLE}|{en.FILLER}))* how many ")
    words = tf.where(is_bare, words, _replace(words, "^( .+) how many $", r" how many\1 "))
    is_request = _matches(words, f".* (?:how many|{en.PRONOUN}|to|please|the) count |.* how many .*")
    return tf.where(is_request, words, _replace(words, "^(?: what is| what's)?( .+) count $", r" how many\1 "))


def _asks_for_a_label(words: Tensor) -> Tensor:
    """Tells "the number of the bus" from "the number of the buses"."""
    is_of_one_thing = _matches(words, ".* (?:number|total|amount|no) of (?:the|this|that) .*")
    return is_of_one_thing & ~_matches(words, f".* (?:how many|{en.PLURAL}|{en.UNCHANGING}) .*")


def _is_sentence(words: Tensor) -> Tensor:
    """Tells "What colour is the bus?" from a bare noun phrase, such as "people who are sitting"."""
    main_clause = _replace(words, f"(.) (?:that|which|who|whose) {en.VERB} .*", r"\1 ")
    main_clause = _replace(main_clause, f"([^ ])(?: {en.FILLER})+ $", r"\1 ")
    main_clause = _replace(main_clause, f"^(?: (?:{en.DETERMINER}|of))+ ", " ")
    patterns = (
        f" {en.COMMAND} .+| {en.NEVER_A_NOUN} .*| (?:help|yes|no) ",
        f".* (?:{en.QUESTION_WORD}|{en.PRONOUN}) .*|.* {en.VERB} .+",
        " [^ ]+ (?:the|this|these|my) .+",  # "crop the image"
        f" [^ ]*[^s ] of (?:the|this|these|my) .+| {en.KINDS} of .+",  # "age of the coins"
    )
    return _matches(main_clause, "|".join(patterns)) & ~_matches(words, "(?: a)? can (?:of .*)?")


def _split_noun_phrase(request: Tensor) -> tuple[Tensor, Tensor]:
    """Cuts at the first word that cannot be part of what is counted."""
    request = _replace(request, "^ can ($|of |are |is |can )", r" can_ \1")
    cuts = (
        rf"()( {en.ENDS_PHRASE} )",
        rf"([^ ])( {en.PARTICIPLE} (?:$|{en.ENDS_PHRASE} |{en.DETERMINER} ))",
        rf"( {en.UNCHANGING})( (?:and|or) )",
    )
    for cut in cuts:
        request = _replace(request, cut, r"\1|\2")
    # A plural ends the phrase too ("~"), but not in "slices of pizza" or "Adidas shoes".
    request = _replace(request, rf"\b({en.PLURAL}) ", r"\1~ ")
    request = _replace(_replace(request, f"~ (of |{en.PLURAL}[~|])", r" \1"), "~", "|")
    request = _replace(request, rf" of ((?:{en.DETERMINER} )?{en.PICTURE}|the same) ", r"| of \1 ")
    request = _replace(request, r"( (?:of|and|or))\|", r"|\1")
    return _replace(request, r"\|.*", " "), _replace(_replace(request + "|", r"^[^|]*", ""), r"\|", "")


def _singular(phrases: Tensor) -> Tensor:
    """Makes the noun that is counted singular: "red car", "box of carrots"."""
    head, complement = _replace(phrases, " of .*", ""), _replace(phrases, "^.*?( of .*)?$", r"\1")
    return nouns.singular(head) + complement


def _tidy(words: Tensor) -> Tensor:
    return tf.strings.strip(_replace(words, "[_ ]+", " "))


def _matches(text: Tensor, pattern: str) -> Tensor:
    return tf.strings.regex_full_match(text, pattern)


def _replace(text: Tensor, pattern: str, replacement: str) -> Tensor:
    return tf.strings.regex_replace(text, pattern, replacement)
