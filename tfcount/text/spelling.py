"""Writes out what people shorten or mistype when they ask for a count."""

from tfcount.text import english as en
from tfcount.text.patterns import replace
from tfcount.types import Tensor

_RULES = (
    (r"\s+('s|n't)\b", r"\1"),  # As VQA 1.0 spells
    (r"\bw/(?:o|out)\b", "without"),
    (r"\bw/", "with "),
    (r"\b(?:vs|versus)\b\.?", "and"),
    (r"\b(?:pls|plz|plse)\b", "please"),
    (r"\b(?:thx|thnx|ty)\b", "thanks"),
    (r"(\pL)\PL+thanks\PL*$", r"\1"),
    (r"\bcan u\b", "can you"),
    (r"\bapprox\b\.?", "approximately"),
    (r"%", " percent "),
    (r"\bh(?:ow|w|wo) ?m(?:[ae]n*|n|na)(?:y|i|ey)\b", "how many"),
    (rf"\bhow much( (?:[a-z-]+ ){{0,2}}?{en.PLURAL}(?: are\b|\W*$))", r"how many\1"),
    (r"^\W*(?:qty|quantity|nr|num|tally|no\.)\W*(?:\bof\b)? ?\b|^\s*# ?(?:of )?", "number of "),
    (r"^\W*(?:people )?head ?count\W*$", "people"),
    (r"^\W*(?:just|only) (the|count)\b", r"\1"),
)


def standard(questions: Tensor) -> Tensor:
    for pattern, replacement in _RULES:
        questions = replace(questions, f"(?i){pattern}", replacement)
    return questions
