"""Splits captions into words as coco-caption does, with the Penn Treebank's conventions but without Java."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans({"\u2018": "`", "\u2019": "'", "\xad": ""})
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
# coco-caption drops these. It means to drop brackets too, but compares them in the wrong case, so they count as words.
_DROPPED = re.compile(r"[.,:;?!'`\"\u201c\u201d\u2013\u2014\u2026-]")
_FUSED = re.compile(r"\b(can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b)|gim(?=me\b)|lem(?=me\b))(?!\w+-)", re.I)
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|ft|jr|sr|vs|etc|inc|co|corp|ltd|bros|ave|blvd|rd|dept|jan|feb|aug|sept|oct|nov|dec"
)
_TOKEN = re.compile(
    rf"""
      -[lr][rsc]b-                                    # A bracket in text that is already tokenised
    | [^\W\d_]+(?=n't\b) | n't\b                      # is|n't
    | '(?:s|m|d|re|ve|ll|em|til|cause|[2-9]0s)\b | 'n'
    | (?:[a-z]\.){{2,}}(?![a-z]) | (?:{_ABBREVIATIONS}|[a-z])\.(?![a-z]) | no\.(?=\ ?\d)
    | (?-i:[A-Z]+(?:&[A-Z]+)+)                        # AT&T
    | [^\W\d_][^\W_]*(?:[.!?][^\W\d_][^\W_]*)+        # example.com
    | (?:(?<![\w-])-(?=\d))?\d*(?:[.,:]\d+)+(?:-\w+)* | (?<![\w-])-\d+
    | [^\W\d_]+[aeiouy]'[aeiou][^\W\d_]*              # ma'am
    | (?:[dol]'(?=\w\w))?[^\W_]+(?:[-/_](?:[dol]'(?=\w\w))?[^\W_]+)*
    | [@\#][a-z]+ | [?!]{{2,}}
    | \S
    """,
    re.IGNORECASE | re.VERBOSE,
)


def tokenize(caption: str) -> list[str]:
    """Lower-case words, without punctuation: "The dog's wet." gives the, dog, 's, wet."""
    text = _FUSED.sub(r"\1 ", unicodedata.normalize("NFC", caption).translate(_TYPOGRAPHY))
    tokens = (text[slice(*match.span())] for match in _TOKEN.finditer(_marks_as_letters(text)))
    return [_BRACKETS.get(token, token.lower()) for token in tokens if not _DROPPED.fullmatch(token)]


def _marks_as_letters(text: str) -> str:
    """To `re`, the vowel signs of Hindi or Thai and the joiners of Persian are no part of a word."""
    if text.isascii():
        return text
    characters = [" "]
    for character in text:
        is_mark = unicodedata.category(character).startswith("M") or character in "\u200c\u200d"
        characters.append("é" if is_mark and characters[-1].isalpha() else character)
    return "".join(characters[1:])


def words(caption: str) -> list[str]:
    """The tokens that a captioner learns to write: those with a letter or a digit, and no brackets."""
    return [token for token in tokenize(caption) if token not in _BRACKETS.values() and re.search(r"\w", token)]
