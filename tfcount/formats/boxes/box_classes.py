"""Decides which classes a set of labels has, and how each is asked about. It does not import TensorFlow."""

import collections
import dataclasses
import unicodedata
from collections.abc import Collection, Sequence

import inflect
import msgspec

from tfcount.formats import coco


@dataclasses.dataclass(frozen=True)
class BoxClass:
    """The categories, by id, that one question counts. Classes of one `family` are easily confused."""

    name: str
    question: str
    family: str
    ids: list[coco.Id]


def question_about(class_name: str) -> str:
    name = coco.class_name(class_name)
    is_plural = name.endswith(("people", "men", "children")) or (
        name.endswith("s") and not name.endswith(("ss", "us", "lens", "gas"))
    )
    return f"How many {name if is_plural else inflect.engine().plural_noun(name)} are there?"


def merge(categories: Sequence[coco.Category], used: Collection[coco.Id]) -> list[BoxClass]:
    """Makes one class of categories that differ only in case or number, in the order of their first.

    A parent that is not `used` is no class. Roboflow lists one, named after the project, above the real classes.
    """
    above = {c.id: _spelling(c.supercategory) for c in categories if isinstance(c.supercategory, str)}
    children = collections.Counter(above.values())

    def is_parent(category: coco.Category) -> bool:
        name = _spelling(category.name)
        return children[name] > (above.get(category.id) == name)  # COCO's "person" is its own supercategory.

    kept = [category for category in categories if category.id in used or not is_parent(category)]
    questions = {_spelling(c.name): question_about(c.name) for c in reversed(kept)}
    classes, english = dict[str, BoxClass](), inflect.engine()
    for category in kept:
        name = _spelling(category.name)
        question = questions.get(english.singular_noun(name) or name, questions[name])
        family = str(category.id if category.supercategory is msgspec.UNSET else category.supercategory)
        classes.setdefault(_spelling(question), BoxClass(category.name, question, family, [])).ids.append(category.id)
    return list(classes.values())


def _spelling(name: str) -> str:
    return coco.class_name(unicodedata.normalize("NFC", name).replace("-", " "))
