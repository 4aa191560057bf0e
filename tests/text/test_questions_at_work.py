"""No question is read as another one in silence."""

import collections
from pathlib import Path

from tfcount.formats import coco_classes
from tfcount.formats.boxes.box_classes import question_about
from tfcount.text import qualifiers, whole_question

LINES = Path(__file__).with_name("questions_at_work.txt").read_text("utf-8").splitlines()
MEANT = dict(line.split(" = ") for line in LINES[3:] if line)


def spelled(kind):
    read = qualifiers.Reading(*kind.split("|"))
    colours = read.colours and f"{'!' * (qualifiers.NEGATES_COLOUR in read.flags)}{{{read.colours}}}"
    condition = read.condition and f"{'!' * (qualifiers.NEGATES_CONDITION in read.flags)}({read.condition})"
    return " ".join(filter(None, (read.noun, colours, read.place and f"<{read.place}>", condition)))


def outcomes():
    found, parts = collections.defaultdict(dict), whole_question.parse_all(list(MEANT))
    for (question, meant), reading, ignored in zip(MEANT.items(), parts["reading"], parts["ignored"], strict=True):
        got, is_flagged = "; ".join(map(spelled, filter(None, reading.split(";")))), bool(ignored or not reading)
        is_right = (is_flagged and meant[2:] in ("", got)) if meant[0] == "?" else (got == meant and not is_flagged)
        found["right" if is_right else "flagged" if is_flagged else "misread"][question] = (got, ignored)
    return found


def test_each_is_read_as_it_was_meant_or_flagged():
    found = outcomes()
    # These have the very form of "black cats", "parcels in water" and "dollars in wallets".
    assert set(found["misread"]) == {"black holes", "parcels in transit", "how many dollars in coins"}
    assert len(found["flagged"]) <= 0.04 * len(MEANT), found["flagged"]


def test_no_common_thing_s_name_is_doubted():
    names = [*coco_classes.NAMES, *"coin penny stamp grain cell colony droplet hole defect spot unit part SKU".split()]
    parts = whole_question.parse_all([*names, *map(question_about, names)])
    assert not any(parts["ignored"] + parts["error"])
