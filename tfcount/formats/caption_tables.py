"""Reads tables of captions, whatever their columns are called, and gives each caption a row."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats.image_names import has_image_suffix
from tfcount.formats.tables import delimited, header
from tfcount.formats.tables.rows import Row, list_in
from tfcount.formats.tables.table_file import TableFile
from tfcount.io.json_files import RepeatedKey

_IMAGE = re.compile(r"(image|img|photo|file)([ _]?(name|file|path|file_?name))?|path")
_CAPTION = re.compile(r"caption_str|(comment|text|sentence|description)s?|raw")
_NUMBERED = re.compile(r"(caption|comment|text|sentence)[ _]?[0-9]+")
_FIRST_ROW = re.compile(r'\s*"?([^\t,;|"\n]+)"?([\t,;|])[^\n]*[^\W\d]')


@dataclasses.dataclass(frozen=True)
class Layout:
    """The columns that name the image and hold its captions."""

    image: str
    captions: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.image, self.captions[0]


def layout_of(file: TableFile, prefers_ids: bool) -> Layout | None:
    """Finds the columns. "image" and "caption" win over other names, and two other names for one thing are refused."""
    found = []
    for names in file.headings:
        named = _first_of(names, "image", "image_id") if prefers_ids else _first_of(names, "image")
        images = named or list(filter(_IMAGE.fullmatch, names)) or _first_of(names, "image_id")
        own = _first_of(names, "caption", "captions") or list(filter(_NUMBERED.fullmatch, names))
        if images and (captions := own or list(filter(_CAPTION.fullmatch, names))):
            unclear = ("image", images) if len(images) > 1 else ("caption", [] if own else captions)
            found.append((Layout(images[0], tuple(captions)), unclear))
    if not found:
        return None
    layout, (name, candidates) = min(found, key=lambda one: one[0].columns != ("image", "caption"))
    if len(candidates) > 1:
        raise TfcountError(
            f'{file.path}: both "{candidates[0]}" and "{candidates[1]}" may be the {name}. Name one "{name}".'
        )
    return layout


def read(file: TableFile, layout: Layout | None, columns: Sequence[str]) -> list[Row]:
    """Returns rows with "image" and "caption". Without a `layout`, the table has `columns`, or no header at all."""
    if layout:
        return [_renamed(row, layout) for row in file.rows(layout.columns)]
    first = None if file.is_workbook or file.is_json else _FIRST_ROW.match(file.text)
    if first and has_image_suffix(first[1].strip()) and not file.has_columns(columns):
        return list(delimited.below(file.path, file.text, header.Candidate("", 0, ("image", "caption"), first[2])))
    return file.rows(columns)


def one_caption_each(rows: Iterable[Row]) -> Iterator[Row]:
    """A row may list all of an image's captions. In CSV, that list is written as in JSON or in Python."""
    for row in rows:
        value = row.fields.get("caption", row.fields.get("captions"))
        for caption in _captions_in(value):
            is_cut = isinstance(caption, str) and re.fullmatch(r"""\[\s*["'].*["']\s*\]""", caption, re.DOTALL)
            problem = "the list of captions cannot be read. Write it as JSON." if is_cut else row.problem
            yield Row(row.where, {**row.fields, "caption": caption}, problem)


def _first_of(names: Sequence[str], *wanted: str) -> list[str]:
    return [name for name in wanted if name in names][:1]


def _captions_in(value: Any) -> list[Any]:
    if isinstance(value, RepeatedKey):
        return [caption for one in value.values for caption in _captions_in(one)]
    if isinstance(value, str) and re.match(r"""[\[({]\s*["']""", value):
        value = list_in(value)
    return value if isinstance(value, list) else [value]


def _renamed(row: Row, layout: Layout) -> Row:
    fields = dict(row.fields)
    if layout.image != "image_id" and layout.image in fields:
        fields.setdefault("image", fields[layout.image])
    if len(layout.captions) > 1:
        fields["caption"] = [fields[name] for name in layout.captions if fields.get(name)] or ""
    elif layout.captions[0] in fields:
        fields.setdefault("caption", fields[layout.captions[0]])
    elif run_on := re.fullmatch(r"[0-9]\s+(.+)", str(fields.get("comment_number"))):
        fields["caption"] = run_on[1]  # One row of Flickr30k's results.csv lacks its second bar.
    return dataclasses.replace(row, fields=fields)
