"""Reads phrases with boxes, for caption grounding: Visual Genome's region descriptions, or the names of classes."""

import collections
from collections.abc import Collection, Iterator
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import visual_genome
from tfcount.formats.boxes import reader
from tfcount.formats.examples import RegionCaption, Skipped, Tally, box_in_fractions
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs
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
    if member and "item" in json_files.outline(member):  # It is a list.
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
