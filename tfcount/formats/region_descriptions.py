"""Phrases with boxes, for caption grounding: Visual Genome's region descriptions, or COCO's class names."""

import collections
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from tfcount.errors import TfcountError
from tfcount.formats import coco, visual_genome
from tfcount.formats.examples import RegionCaption, Skipped, Tally
from tfcount.formats.image_names import Finder
from tfcount.io import archives


def read(
    path: Path, images: Collection[str], image_data: Path | None = None
) -> tuple[dict[str, list[RegionCaption]], list[Skipped]]:
    """The captions of those `images` that have any.

    Visual Genome's need its image_data.json, which is looked for in the folder `image_data`, or else beside them.
    """
    member, find, skipped = archives.only_member(path, "region descriptions"), Finder(images), Tally()
    captions = collections.defaultdict[str, list[RegionCaption]](list)
    if member.start().lstrip().startswith(b"["):
        described = _from_visual_genome(member, image_data or path.parent, skipped)
    else:
        described = (([name], objects) for name, objects in coco.read_objects(path).items())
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
    """The names that each image goes by, and its captions."""
    images = visual_genome.images(folder)
    for image_id, regions, where in visual_genome.per_image(member, "regions"):
        if not (image := images.get(image_id)) or not (image.width > 0 and image.height > 0):
            skipped.add("region description without image data", f"{where}: no size for {image_id}.", len(regions))
            continue
        captions = []
        for region in regions:
            x, y, w, h = (
                visual_genome.field(region, (key,), int | float, where) for key in ("x", "y", "width", "height")
            )
            x0, y0, x1, y1 = np.clip(np.divide((x, y, x + w, y + h), (image.width, image.height) * 2), 0, 1).tolist()
            captions.append(RegionCaption(visual_genome.field(region, ("phrase",), str, where), (x0, y0, x1, y1)))
        yield [*([] if image.coco_id is None else [f"{image.coco_id:012d}"]), image.name], captions
