"""Finds the labelled objects of images that another file names."""

from collections.abc import Iterable
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats.boxes import reader
from tfcount.formats.examples import RegionCaption
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs


def of_images(
    annotations: Path, images: Iterable[str], photographs: Photographs | None = None
) -> dict[str, list[RegionCaption]]:
    """Returns the objects of those images that the labels list, and refuses labels that list none."""
    labelled, _ = reader.read_objects(annotations, photographs)
    find, found = Finder(labelled), {}
    for image in images:
        if len(names := [name] if (name := find(image)) else find.by_spelling(image)) == 1:
            found[image] = labelled[names[0]]
    if not found:
        raise TfcountError(f"{annotations}: lists none of the images that have captions.")
    return found
