"""Tells which questions are HowMany-QA's (Trott et al., section 3.1). It does not import TensorFlow."""

PHRASES = ("how many", "number of", "amount of", "count of")


def asks_for_a_count(question: str) -> bool:
    """To the letter, as the authors' ids show: they leave out "How  many" with two spaces."""
    lowered = question.lower()
    return any(phrase in lowered for phrase in PHRASES) and "number of the" not in lowered
