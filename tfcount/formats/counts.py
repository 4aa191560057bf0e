"""Reads a count from text, by the rule of its source. Each function returns None for text that is no count."""

import decimal
import re
import unicodedata

from tfcount.measures import vqa_accuracy

_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()
_TENS = {word: 10 * n for n, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)}
_NUMBERS = {word: value for value, word in enumerate(_WORDS)} | {"none": 0}
_NUMBER = f"[0-9]+|{'|'.join(_NUMBERS)}"
_ONE_NUMBER = re.compile(rf"(?:(?:there|are|is|there's|i|can|see|just|only|exactly) )*({_NUMBER})((?: [a-z']+)*)")
_HEDGES = "or|to|plus|least|most|more|maybe|ish|something|odd|half|dozens?|hundreds?|thousands?|millions?|o'clock"
_VAGUE = re.compile(rf"\b(?:{_NUMBER}|{_HEDGES}|(?:thir|for|fif|six|seven|eigh|nine)ty)\b")
_CHANGES_A_NUMBER = re.compile(r"-\s?\w|[<>]|\w\s?\+|(?<![0-9]),[0-9]|,(?![0-9]{3}\b)[0-9]")


def in_digits(text: str) -> int | None:
    """Reads digits and nothing else, as HowMany-QA does with VQA's answers."""
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None


def in_vqa_answer(text: str) -> int | None:
    """Reads what VQA's evaluator would turn into digits, such as "Two." or "none"."""
    return int(text) if re.fullmatch("[0-9]{1,7}", text := vqa_accuracy.normalise(text)) else None


def in_prediction(text: str) -> int | None:
    """Reads a model's answer. VQA's evaluator alone would drop the marks in "-2", ">2" and "2,0"."""
    text = unicodedata.normalize("NFKC", text)
    if (count := in_cell(text.strip().rstrip(".!"))) is None and not _CHANGES_A_NUMBER.search(text):
        count = in_cell(vqa_accuracy.normalise(text))
    return count if count is not None and count < 10**7 else None


def in_sentence(text: str) -> int | None:
    """Reads the one exact number in a free answer such as "There are 4 chairs.", as Visual Genome has them."""
    found = _ONE_NUMBER.fullmatch(" ".join(text.lower().split()).rstrip(".! "))
    if not found or _VAGUE.search(found[2]):
        return None
    return _NUMBERS[found[1]] if found[1] in _NUMBERS else int(found[1][:9])


def in_cell(text: str) -> int | None:
    """Reads a table's cell that is one whole number, such as "3", "3.0", "3e+00" or "three", and nothing else."""
    text = text.strip().lower()
    # Three zeros are refused: "1.000" is a thousand in much of the world.
    if digits := re.fullmatch(r"([0-9]{1,7})(?:[.,](?:00?|0{4,}))?", text):
        return int(digits[1])
    if re.fullmatch(r"[0-9](\.[0-9]{1,20})?e\+?[0-9]{1,2}", text):
        number = decimal.Decimal(text)
        return int(number) if number == int(number) else None
    return _in_words(re.split(r"[\s-]", text))


def _in_words(words: list[str]) -> int | None:
    match words:
        case [word] if word.isalpha() and word != "none":  # "None" is how Python writes a missing value.
            return _TENS.get(word) or _NUMBERS.get(word)
        case [tens, word] if tens in _TENS and (units := _in_words([word])) and units < 10:
            return _TENS[tens] + units
    return None
