"""Reads files of captions, and tells their format from their content. Does not import TensorFlow."""

import dataclasses
import io
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError
from tfcount.formats.examples import Captioned, Skipped
from tfcount.formats.tables import files, lint
from tfcount.formats.tables import rows as tables
from tfcount.text import ptb

_TOKEN_LINE = re.compile(r"([^\t]+)#\d+(?:\t(.*))?")
_FORMATS = "COCO captions, Karpathy's split, a Flickr token file, or a table of image and caption"

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Entry:
    """One caption. `where` names its file and its place there. `image` is "" if the file gives only an id."""

    where: str
    image: str
    caption: str
    image_id: int | str | None = None
    split: str | None = None


def read_entries(path: Path, ids_as_names: bool = False) -> list[Entry]:
    """Every caption in the file. Refuses a file with any malformed entry.

    With `ids_as_names`, an image that has only an "image_id", as in COCO's result files, goes by that.
    """
    rows = _rows(path, ids_as_names)
    return tables.convert_all(_without_failures(rows), lambda row: _entry(row, ids_as_names))


def by_image(entries: Iterable[Entry]) -> tuple[list[Captioned], list[Skipped]]:
    """Groups the captions, and leaves out those without a word or an image."""
    groups: dict[str, list[Entry]] = {}
    skipped = []
    for entry in entries:
        if not entry.image:
            skipped.append(Skipped("no file name", f"{entry.where}: no file is named for image {entry.image_id}."))
        elif ptb.words(entry.caption):
            groups.setdefault(entry.image, []).append(entry)
        else:
            skipped.append(Skipped("empty caption", f"{entry.where}: the caption of {entry.image} has no words."))
    images = [Captioned(image, tuple(e.caption for e in group), group[0].image_id) for image, group in groups.items()]
    return images, skipped


def _rows(path: Path, ids_as_names: bool) -> Iterable[tables.Row]:
    columns = ("caption",) if ids_as_names else ("image", "caption")
    if isinstance(content := files.read(path), str):
        if content.lstrip().startswith("{") and tables.is_json(path, content, columns):
            if (whole := tables.parse_json(path, content)) is not None and (rows := _from_object(path, whole, columns)):
                return rows
        elif token := _TOKEN_LINE.fullmatch(content.lstrip().partition("\n")[0].rstrip("\r")):
            is_title = not token[2] and tables.has_header(path, content, columns)  # Such as "Batch #3"
            if not is_title:
                return _token_rows(path, content)
    table = tables.read_rows(path, columns, content)
    lint.check_id_column(table, "image_id")
    if not ids_as_names:  # Scoring opens no image, and takes no split.
        lint.check_paths(table)
        lint.check_splits(table)
    return _one_caption_each(table)


def _without_failures(rows: Iterable[tables.Row]) -> Iterator[tables.Row]:
    """`tfcount caption --output` writes a row with an error for an image that it cannot read."""
    for row in rows:
        if row.fields.get("error") and not row.fields.get("caption"):
            _log.warning("%s: left out, since it has an error instead of a caption.", row.where)
        else:
            yield row


def _entry(row: tables.Row, ids_as_names: bool) -> Entry:
    row.check_usable("split")
    image_id, split = row.identifier("image_id"), row.fields.get("split")
    has_id_alone = image_id is not None and "image" not in row.fields
    image = (str(image_id) if ids_as_names else "") if has_id_alone else row.image()
    caption = " ".join(row.text("caption", may_be_empty=True).split())
    return Entry(row.where, image, caption, image_id, str(split) if split else None)


def _from_object(path: Path, content: dict[str, Any], columns: tuple[str, ...]) -> Iterator[tables.Row] | None:
    """The rows of a file that is one JSON object, or None if that object is a table, or a table's only row."""
    if "images" in content and "annotations" in content:
        return _coco_rows(path, _objects(path, content, "images"), _objects(path, content, "annotations"))
    if "images" in content:
        return _karpathy_rows(path, _objects(path, content, "images"))
    if {"image", "image_id"} & {key.lower() for key in content} or tables.wrapped_rows(content, columns):
        return None
    if not content or not all(isinstance(value, list | str) for value in content.values()):
        raise TfcountError(f"{path}: not {_FORMATS}.")
    rows = (tables.Row(f"{path}, {key!r}", {"image": key, "caption": value}) for key, value in content.items())
    return _one_caption_each(rows)


def _objects(path: Path, content: dict[str, Any], section: str) -> list[dict[str, Any]]:
    entries = content.get(section)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise TfcountError(f'{path}: "{section}" must be a list of objects, as in {_FORMATS}.')
    return entries


def _coco_rows(path: Path, images: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> Iterator[tables.Row]:
    names = {str(image.get("id")): {"image": image["file_name"]} if "file_name" in image else {} for image in images}
    if len(names) != len(images):
        raise TfcountError(f'{path}: each of the "images" needs an "id" of its own.')
    if annotations and not any("caption" in annotation for annotation in annotations):
        raise TfcountError(f'{path}: no annotation has a "caption". COCO keeps those in captions_*.json.')
    for index, annotation in enumerate(annotations):
        image_id = annotation.get("image_id")
        fields = {"image_id": image_id, "caption": annotation.get("caption")}
        yield tables.Row(f"{path}, annotations[{index}]", fields | names.get(str(image_id), {}))


def _karpathy_rows(path: Path, images: list[dict[str, Any]]) -> Iterator[tables.Row]:
    for index, image in enumerate(images):
        where, sentences = f"{path}, images[{index}]", image.get("sentences")
        if not isinstance(sentences, list) or not isinstance(image.get("filename"), str):
            raise TfcountError(f'{where}: has no "filename" and "sentences", so this is not {_FORMATS}.')
        name = "/".join(str(image[key]) for key in ("filepath", "filename") if image.get(key))
        # "imgid" only numbers the file's rows. COCO's evaluation knows an image by its "cocoid".
        fields = {"image": name, "image_id": image.get("cocoid"), "split": image.get("split")}
        for sentence in sentences:
            yield tables.Row(where, {**fields, "caption": sentence.get("raw") if isinstance(sentence, dict) else None})


def _token_rows(path: Path, text: str) -> Iterator[tables.Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if match := _TOKEN_LINE.fullmatch(line.rstrip("\n")):
            yield tables.Row(f"{path}, line {number}", {"image": match[1], "caption": match[2] or ""})
        elif line.strip():
            yield tables.Row(f"{path}, line {number}", {}, "expected IMAGE#NUMBER, a tab, and the caption.")


def _one_caption_each(rows: Iterable[tables.Row]) -> Iterator[tables.Row]:
    """A row may list all of an image's captions. In CSV, that list is written as in JSON or in Python."""
    for row in rows:
        value = row.fields.get("caption", row.fields.get("captions"))
        if isinstance(value, str) and re.match(r"""\[\s*["']""", value):
            value = tables.list_in(value)
        for caption in value if isinstance(value, list) else [value]:
            yield dataclasses.replace(row, fields={**row.fields, "caption": caption})
