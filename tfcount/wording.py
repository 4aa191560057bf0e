"""English for messages."""


def quantity(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 image" or "2 images"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
