"""The words that a captioner can write, or that a question encoder can read."""

import collections
from collections.abc import Iterable, Sequence

END = 0  # Ends a caption, and pads it
UNKNOWN = 1
_MARKERS = ("<end>", "<unknown>")


class Vocabulary:
    """`words[i]` is the word with id i. The first two are the markers `END` and `UNKNOWN`."""

    def __init__(self, words: Sequence[str] = _MARKERS) -> None:
        self.words = tuple(words)
        self._ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def extended(self, captions: Iterable[Iterable[str]], min_count: int) -> "Vocabulary":
        """Adds the words that occur `min_count` times, most frequent first. Every id keeps its word."""
        counts = collections.Counter(word for caption in captions for word in caption if word not in self._ids)
        new = [word for word, count in counts.items() if count >= min_count]
        return Vocabulary([*self.words, *sorted(new, key=lambda word: (-counts[word], word))])

    def encode(self, caption: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in caption]
