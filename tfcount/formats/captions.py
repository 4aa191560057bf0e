"""Reads files of captions, whatever their layout. It does not import TensorFlow."""

import dataclasses
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from tfcount.errors import TfcountError
from tfcount.formats import caption_tables, coco
from tfcount.formats.examples import Captioned, Skipped
from tfcount.formats.image_names import has_image_suffix
from tfcount.formats.photographs import visible_files
from tfcount.formats.tables import json_rows, lint
from tfcount.formats.tables.rows import Row, convert_all, without_failures
from tfcount.formats.tables.table_file import TableFile
from tfcount.images.decode import is_named_like_an_image
from tfcount.io import archives, decoding, json_files
from tfcount.text import ptb

_TOKEN_LINE = re.compile(r"([^\t]+)#\d+(?:\t(.*))?")
_SPACED_TOKEN = re.compile(r"^(\S+\.(?:jpe?g|png)#\d+) +", re.IGNORECASE)  # Copies of Flickr's files lose their tabs.
_FORMATS = "COCO captions, Karpathy's split, a Flickr token file, or a table of image and caption"


@dataclasses.dataclass(frozen=True)
class Entry:
    """One caption. `where` names its file and its place there. `image` is "" if the file gives only an id."""

    where: str
    image: str
    caption: str
    image_id: int | str | None = None
    split: str | None = None


class _KarpathyImage(msgspec.Struct):
    """COCO's evaluation knows an image by its `cocoid`. The "imgid" beside it only numbers the file's rows."""

    filename: str
    sentences: list[dict[str, Any]]
    filepath: Any = None
    cocoid: Any = None
    split: Any = None


def read_entries(path: Path, ids_as_names: bool = False) -> list[Entry]:
    """Returns every caption in the file, and refuses a file with any malformed entry.

    With `ids_as_names`, an image that has only an "image_id", as in COCO's result files, goes by that.
    """
    rows = _rows(path, ids_as_names)
    return convert_all(without_failures(rows, "caption"), lambda row: _entry(row, ids_as_names))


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


def is_token_file(file: TableFile, columns: Sequence[str] = ("caption",)) -> bool:
    """Says whether the first line is one of a Flickr token file, and not a table's title such as "Batch #3"."""
    if file.is_workbook or file.is_json:
        return False
    token = _token(file.text.lstrip().partition("\n")[0])
    return token is not None and bool(token[2] or not file.has_columns(columns))


def _rows(path: Path, ids_as_names: bool) -> Iterable[Row]:
    if path.is_dir():
        return _sidecar_rows(path)
    file, columns = TableFile(path), ("caption",) if ids_as_names else ("image", "caption")
    if isinstance(file.document, dict) and "images" in file.document:
        return _from_data_set(path, file.document)
    if is_token_file(file, columns):
        return _token_rows(path, file.text)
    layout = caption_tables.layout_of(file, prefers_ids=ids_as_names)
    if isinstance(file.document, dict) and not layout and (rows := _from_mapping(path, file.document, columns)):
        return rows
    table = caption_tables.read(file, layout, columns)
    lint.check_id_column(table, "image_id")
    if not ids_as_names:  # Scoring opens no image, and takes no split.
        lint.check_paths(table)
        lint.check_splits(table)
    return caption_tables.one_caption_each(table)


def _entry(row: Row, ids_as_names: bool) -> Entry:
    row.check_usable("split")
    image_id, split = row.identifier("image_id"), row.fields.get("split")
    has_id_alone = image_id is not None and "image" not in row.fields
    is_name = ids_as_names or has_image_suffix(str(image_id))
    image = (str(image_id) if is_name else "") if has_id_alone else row.image()
    caption = " ".join(row.text("caption", may_be_empty=True).split())
    return Entry(row.where, image, caption, image_id, str(split) if split else None)


def _from_data_set(path: Path, content: dict[str, Any]) -> Iterator[Row]:
    """Tells COCO's layout from Karpathy's."""
    if "annotations" in content:
        return _coco_rows(
            path, *(coco.section(path, content, name, dict[str, Any]) for name in ("images", "annotations"))
        )
    return _karpathy_rows(path, json_files.convert(content["images"], list[_KarpathyImage], path, "images"))


def _from_mapping(path: Path, content: dict[str, Any], columns: tuple[str, ...]) -> Iterator[Row] | None:
    """Reads an object that maps images to captions. It returns None for a table, or a table's only row."""
    if {"image", "image_id"} & {key.lower() for key in content} or json_rows.wrapped(content, columns):
        return None
    if not content or not all(isinstance(value, list | str | json_files.RepeatedKey) for value in content.values()):
        raise TfcountError(f"{path}: not {_FORMATS}.")
    rows = (Row(f"{path}, {key!r}", {"image": key, "caption": value}) for key, value in content.items())
    return caption_tables.one_caption_each(rows)


def _coco_rows(path: Path, images: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> Iterator[Row]:
    names = {str(image.get("id")): {"image": image["file_name"]} if "file_name" in image else {} for image in images}
    if len(names) != len(images):
        raise TfcountError(f'{path}: each of the "images" needs an "id" of its own.')
    if annotations and not any("caption" in annotation for annotation in annotations):
        raise TfcountError(f'{path}: no annotation has a "caption". COCO keeps those in captions_*.json.')
    for index, annotation in enumerate(annotations):
        image_id = annotation.get("image_id")
        fields = {"image_id": image_id, "caption": annotation.get("caption")}
        yield Row(f"{path}, annotations[{index}]", fields | names.get(str(image_id), {}))


def _karpathy_rows(path: Path, images: list[_KarpathyImage]) -> Iterator[Row]:
    for index, image in enumerate(images):
        name = "/".join(str(part) for part in (image.filepath, image.filename) if part)
        fields = {"image": name, "image_id": image.cocoid, "split": image.split}
        for sentence in image.sentences:
            yield Row(f"{path}, images[{index}]", {**fields, "caption": sentence.get("raw")})


def _token(line: str) -> re.Match[str] | None:
    line = line.rstrip("\r\n")
    return _TOKEN_LINE.fullmatch(line) or _TOKEN_LINE.fullmatch(_SPACED_TOKEN.sub("\\1\t", line))


def _token_rows(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if match := _token(line):
            yield Row(f"{path}, line {number}", {"image": match[1], "caption": match[2] or ""})
        elif line.strip():
            yield Row(f"{path}, line {number}", {}, "expected IMAGE#NUMBER, a tab, and the caption.")


def _sidecar_rows(folder: Path) -> Iterator[Row]:
    """Each line of a.txt is a caption of the a.jpg beside it."""
    files = visible_files(folder)
    texts = {file.removesuffix(".txt"): folder / file for file in files if file.endswith(".txt")}
    images = [(file, texts.get(file.rpartition(".")[0])) for file in files if is_named_like_an_image(file)]
    if not any(text for _, text in images):
        raise TfcountError(f"{folder}: no photograph here has a .txt file of its name. Name the file of captions.")
    for image, text in images:
        lines = decoding.decode(archives.Member(text).read_bytes(), text).splitlines() if text else []
        for caption in [line for line in lines if line.strip()] or [""]:
            yield Row(str(text or folder), {"image": image, "caption": caption})
