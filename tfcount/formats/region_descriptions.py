"""Reads phrases with boxes, for caption grounding: a table, Visual Genome's descriptions, or the names of classes."""

import collections
from collections.abc import Collection, Iterator
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import visual_genome
from tfcount.formats.boxes import reader
from tfcount.formats.examples import Box, RegionCaption, Skipped, Tally, box_in_fractions
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs
from tfcount.formats.tables import lint
from tfcount.formats.tables.rows import Row, convert_all, list_in, quote
from tfcount.formats.tables.table_file import read_rows
from tfcount.io import archives, json_files


def read(
    path: Path, images: Collection[str], image_data: Path | None = None, photographs: Path | None = None
) -> tuple[dict[str, list[RegionCaption]], list[Skipped]]:
    """Returns the captions of those `images` that have any.

    Visual Genome's need its image_data.json, which is looked for in the folder `image_data`, or else beside them.
    """
    member = None if reader.is_folder(path) else archives.only_member(path, "region descriptions")
    find, skipped = Finder(images), Tally()
    captions = collections.defaultdict[str, list[RegionCaption]](list)
    outline = json_files.outline(member) if member and not member.name.endswith(".xlsx") else {}
    if member and _is_table(outline):
        described = _from_table(path)
    elif member and "item" in outline:  # It is a list.
        described = _from_visual_genome(member, image_data or path.parent, skipped)
    else:
        labelled, flawed = reader.read_objects(path, Photographs(photographs, images))
        described = (([name], objects) for name, objects in labelled.items())
        for flaw in flawed:
            skipped.add(f"{flaw.reason}, in region descriptions", flaw.detail)
    for names, own in described:
        image = next(filter(None, map(find, names)), None)
        for caption in own:
            x0, y0, x1, y1 = caption.box
            if image is None:
                skipped.add("region description of another image", f"{path}: no question is about {names[-1]}.")
            elif x1 <= x0 or y1 <= y0 or not caption.text.strip():
                skipped.add("empty region description", f'{path}: "{caption.text}" in {image} has no area or no text.')
            else:
                captions[image].append(caption)
    if not captions:
        raise TfcountError(f"{path}: describes none of the images that the questions are about.")
    return dict(captions), skipped.entries()


def _is_table(outline: Collection[str]) -> bool:
    """It is one if its rows have a phrase, or if it does not start with named values, as the others' JSON does."""
    keys = {key.removeprefix("item.").strip().lower() for key in outline}
    return "phrase" in keys or keys <= {"", "item"}


def _from_table(path: Path) -> Iterator[tuple[list[str], list[RegionCaption]]]:
    rows = read_rows(path, ("image", "phrase", "box"))
    lint.check_paths(rows)
    yield from convert_all(rows, lambda row: ([row.image()], [RegionCaption(row.text("phrase"), _box(row))]))


def _box(row: Row) -> Box:
    box = list_in(cell := row.fields.get("box"))
    if (
        not isinstance(box, list)
        or len(box) != 4
        or not all(type(v) in (int, float) and abs(v - 0.5) < 0.6 for v in box)
    ):
        raise ValueError(f'"box" must be [x0, y0, x1, y1] in 0-1, not {quote(cell)}.')
    x0, y0, x1, y1 = (min(max(float(value), 0.0), 1.0) for value in box)
    if x1 < x0 or y1 < y0:
        raise ValueError('"box" ends before it starts. Give [x0, y0, x1, y1], not [x, y, width, height].')
    return x0, y0, x1, y1


def _from_visual_genome(
    member: archives.Member, folder: Path, skipped: Tally
) -> Iterator[tuple[list[str], list[RegionCaption]]]:
    """Yields the names that each image goes by, and its captions."""
    images = visual_genome.images(folder)
    for entry, where in visual_genome.entries(member, visual_genome.DescribedImage):
        if not (image := images.get(entry.id)) or not (image.width > 0 and image.height > 0):
            skipped.add(
                "region description without image data", f"{where}: no size for {entry.id}.", len(entry.regions)
            )
            continue
        captions = [
            RegionCaption(one.phrase, box_in_fractions(one.x, one.y, one.width, one.height, image.width, image.height))
            for one in json_files.convert(entry.regions, list[visual_genome.Description], where, "regions")
        ]
        yield [*([] if image.coco_id is None else [f"{image.coco_id:012d}"]), image.name], captions
