"""Writes the question reader's lexicon, from WordNet 3.0's database files, such as those of Debian's wordnet-base.

Usage: python tools/word_classes.py /usr/share/wordnet
"""

import collections
import gzip
import re
import sys
from pathlib import Path

from tfcount.text import lexicon
from tfcount.text import qualifier_words as qw

# WordNet's lexicographer files, by their numbers
NATURAL = {5, 13, 17, 20}  # Animals, foods, natural objects and plants
SOLID = NATURAL | {6, 8, 18}  # Artifacts, body parts and persons
VISIBLE = SOLID | {3, 10, 14, 15, 19, 21, 25, 27}  # Tops, signs, groups, places, phenomena, money, shapes and matter
OBJECTS, POSSESSIONS, QUANTITIES = 17, 21, 23
SMALL_AMOUNT = "13760316"  # The synset above "droplet" and "crumb", which are filed as quantities
MEASURES = {7, POSSESSIONS, QUANTITIES, 24, 28}  # With attributes, relations and times
BODILY = {29, 33, 34, 35, 36, 38}  # Verbs of the body, competition, consumption, contact, creation and motion


def senses(folder: Path, part: str) -> dict[str, list[int]]:
    """Returns the lexicographer file of each word's senses, commonest first, without the names of individuals."""

    def rows(name: str) -> list[list[str]]:
        return [line.split() for line in (folder / f"{name}.{part}").read_text().splitlines() if line[0] != " "]

    files = {row[0]: int(row[1]) for row in rows("data") if "@i" not in row}
    kinds = {row[0]: row[row.index("@") + 1] for row in rows("data") if "@" in row}
    files |= {own: OBJECTS for own, kind in kinds.items() if SMALL_AMOUNT in (kind, kinds.get(kind))}
    found = {row[0]: [files[own] for own in row[-int(row[2]) :] if own in files] for row in rows("index")}
    return {word: own for word, own in found.items() if own and re.fullmatch("[a-z]{2,}(_[a-z]+)?", word)}


def of_noun(files: list[int]) -> str:
    has_measure, is_unit = not MEASURES.isdisjoint(files), files[0] == QUANTITIES and POSSESSIONS not in files
    facts = {
        lexicon.NOUN: True,
        lexicon.MAY_BE_SEEN: not VISIBLE.isdisjoint(files),
        lexicon.THING: files[0] in VISIBLE - {POSSESSIONS},
        lexicon.NATURAL: files[0] in NATURAL,
        lexicon.MEASURE: files[0] in MEASURES - {POSSESSIONS} and (SOLID if is_unit else VISIBLE).isdisjoint(files),
        lexicon.MAY_MEASURE: has_measure and files[0] not in SOLID | {14},
    }
    return "".join(letter for letter, holds in facts.items() if holds)


def main(folder: str) -> None:
    nouns, verbs, adjectives, adverbs = (senses(Path(folder), part) for part in ("noun", "verb", "adj", "adv"))
    classes = collections.defaultdict[str, str](str)
    for word, files in nouns.items():
        first, _, second = word.partition("_")
        is_ambiguous = re.fullmatch(f"{qw.COLOUR}|{qw.SIDE}|.*s", first) or nouns.get(first, [0])[0] in NATURAL
        if not second or is_ambiguous:
            classes[word] += lexicon.NOUN if second else of_noun(files)
    for word in (own for own in adjectives if "_" not in own):
        classes[word] += lexicon.ADJECTIVE
    for word in (own for own in (*verbs, *adverbs) if "_" not in own and own not in classes):
        classes[word] = lexicon.NO_NAME
    for verb in (own for own, files in verbs.items() if "_" not in own and files[0] in BODILY):
        doubled = [verb + verb[-1]] * bool(re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", verb))
        for stem in doubled or [re.sub("(?<=[^eoy])e$", "", verb)]:
            classes[f"{stem}ing"] += lexicon.ACTION
    words = collections.defaultdict(list)
    for word, letters in sorted(classes.items()):
        words["".join(dict.fromkeys(letters))].append(word)
    text = "".join(f"{letters} {' '.join(own)}\n" for letters, own in sorted(words.items()))
    lexicon.FILE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
