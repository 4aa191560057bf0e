"""BLEU, ROUGE-L and CIDEr-D, as coco-caption (Chen et al. 2015) computes them.

`candidates[i]` is the tokens of image i's caption, and `references[i]` the tokens of each of its references.
"""

import collections
import math
from collections.abc import Hashable, Sequence
from typing import TypeAlias

Tokens: TypeAlias = Sequence[Hashable]
Ngram: TypeAlias = tuple[Hashable, ...]

MAX_ORDER = 4
CIDER_SIGMA = 6.0
CIDER_SCALE = 10.0
_ROUGE_BETA = 1.2


def ngrams(tokens: Tokens, order: int) -> collections.Counter[Ngram]:
    return collections.Counter(tuple(tokens[start : start + order]) for start in range(len(tokens) - order + 1))


def bleu(candidates: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> list[float]:
    """Corpus BLEU-1 to BLEU-4. The brevity penalty takes the reference closest in length, the shorter if two are."""
    matched, total, wanted_length = [0] * MAX_ORDER, [0] * MAX_ORDER, 0
    for candidate, group in zip(candidates, references, strict=True):
        wanted_length += min((abs(len(reference) - len(candidate)), len(reference)) for reference in group)[1]
        for index in range(MAX_ORDER):
            found, allowed = ngrams(candidate, index + 1), collections.Counter[Ngram]()
            for reference in group:
                allowed |= ngrams(reference, index + 1)
            matched[index] += (found & allowed).total()
            total[index] += found.total()
    if not total[0]:
        return [0.0] * MAX_ORDER
    brevity = math.exp(min(0.0, 1 - wanted_length / total[0]))
    # coco-caption's own smoothing
    precisions = [(hits + 1e-15) / (tries + 1e-9) for hits, tries in zip(matched, total, strict=True)]
    return [brevity * math.prod(precisions[:order]) ** (1 / order) for order in range(1, MAX_ORDER + 1)]


def rouge_l(candidate: Tokens, references: Sequence[Tokens]) -> float:
    """One image's F-measure, from the best precision and the best recall of any reference."""
    lengths = [_longest_common_subsequence(candidate, reference) for reference in references]
    if not any(lengths):
        return 0.0
    precision = max(lengths) / len(candidate)
    recall = max(length / len(reference) for length, reference in zip(lengths, references, strict=True) if length)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _longest_common_subsequence(first: Tokens, second: Tokens) -> int:
    previous = [0] * (len(second) + 1)
    for token in first:
        row = [0]
        for index, other in enumerate(second):
            row.append(previous[index] + 1 if token == other else max(previous[index + 1], row[index]))
        previous = row
    return previous[-1]


def document_frequencies(references: Sequence[Sequence[Tokens]]) -> collections.Counter[Ngram]:
    """For each n-gram, the number of images that have it in a reference."""
    frequencies = collections.Counter[Ngram]()
    for group in references:
        orders = range(1, MAX_ORDER + 1)
        frequencies.update({ngram for reference in group for order in orders for ngram in ngrams(reference, order)})
    return frequencies


def cider(candidates: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> list[float]:
    """Each image's CIDEr-D. N-grams are weighted by their rarity in `references`, so one image alone scores 0."""
    frequencies = document_frequencies(references)

    def weighted(tokens: Tokens, order: int) -> dict[Ngram, float]:
        counts = ngrams(tokens, order).items()
        return {ngram: count * math.log(len(references) / max(frequencies[ngram], 1)) for ngram, count in counts}

    scores = []
    for candidate, group in zip(candidates, references, strict=True):
        total = 0.0
        for order in range(1, MAX_ORDER + 1):
            ours = weighted(candidate, order)
            for reference in group:
                theirs = weighted(reference, order)
                shared = sum(
                    min(weight, theirs[ngram]) * theirs[ngram] for ngram, weight in ours.items() if ngram in theirs
                )
                if shared:
                    penalty = math.exp(-((len(candidate) - len(reference)) ** 2) / (2 * CIDER_SIGMA**2))
                    total += penalty * shared / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
        scores.append(CIDER_SCALE * total / (MAX_ORDER * len(group)))
    return scores
