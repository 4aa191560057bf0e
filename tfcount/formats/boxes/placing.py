"""Checks labels against their photographs, and marks those that would give wrong counts or boxes."""

import collections
import dataclasses
import math
import posixpath
from collections.abc import Sequence

from tfcount.formats.boxes.labels import Instance, LabelledImage, is_text
from tfcount.formats.examples import Skipped
from tfcount.formats.photographs import Photographs, report_matches

_SAME_SHAPE = 0.01  # The logarithms of two aspect ratios differ by less, if one is a resized copy's


def match_names(images: Sequence[LabelledImage], photographs: Photographs) -> None:
    """Renames each image to the one photograph that fits it. One that none fits is reported when it is opened."""
    fitting = [photographs.fitting(image.name) for image in images]
    exact = {image.name for image, found in zip(images, fitting, strict=True) if found == [image.name]}
    moved = []
    for image, found in zip(images, fitting, strict=True):
        if len(found) > 1:
            detail = f"{image.where}: {image.name} fits both {found[0]} and {found[1]}."
            image.flaws.append(Skipped("unclear name", detail))
        elif found and image.name not in exact and found[0] not in exact:
            moved.append((image.name, found[0]))
            image.name = found[0]
    report_matches(moved)


def check_distinct(images: Sequence[LabelledImage]) -> None:
    """Marks the images that share a file, since their labels would contradict each other."""
    by_file = collections.defaultdict(list)
    for image in images:
        if not is_text(image.name):
            image.flaws.append(Skipped("unusable name", f"{image.where}: the name {image.name!a} is not Unicode text."))
        else:
            by_file[posixpath.normpath(image.name)].append(image)
    for name, own in by_file.items():
        for image in own if len(own) > 1 else ():
            other = own[image is own[0]]
            image.flaws.append(Skipped("unclear name", f"{image.where}: this and {other.where} both label {name}."))


def check_frames(images: Sequence[LabelledImage], photographs: Photographs | None) -> None:
    """Takes a missing size from the photograph, and marks boxes that are not in the pixels of the upright one.

    The photograph may be a resized copy of the one that was labelled.
    """
    measured = [image for image in images if image.instances and not image.flaws and image.size != (1, 1)]
    sizes = (photographs or Photographs(None)).upright_sizes([image.name for image in measured])
    for image, size in zip(measured, sizes, strict=True):
        if image.size is None and size is None:
            detail = f"{image.where}: it gives no width and height, and {image.name} cannot be read for them."
            image.flaws.append(Skipped("no size", detail))
        elif image.size and size and _is_turned(image.size, size):
            detail = (
                f"{image.where}: {image.name} is listed as {image.size[0]:g}x{image.size[1]:g}, and is "
                f"{size[0]}x{size[1]} once any EXIF rotation is applied, so its boxes may be turned. If they were "
                "drawn on the upright photograph, swap the listed sizes. If not, remove its EXIF orientation."
            )
            image.flaws.append(Skipped("rotated photograph", detail))
        elif image.size and size and not _may_be_resized(image.size, size):
            detail = (
                f"{image.where}: {image.name} is listed as {image.size[0]:g}x{image.size[1]:g}, and is {size[0]}x"
                f"{size[1]}, which is no resized copy of that. Correct the listed size, or name the original's folder."
            )
            image.flaws.append(Skipped("wrong size", detail))
        image.size = image.size or size
    _mark_fractions(measured)


def _is_turned(listed: tuple[float, float], real: tuple[int, int]) -> bool:
    listed_shape, real_shape = (math.log(width) - math.log(height) for width, height in (listed, real))
    is_swapped = listed == real[::-1] != real
    return is_swapped or abs(listed_shape + real_shape) < _SAME_SHAPE < abs(listed_shape - real_shape) / 4


def _may_be_resized(listed: tuple[float, float], real: tuple[int, int]) -> bool:
    """A copy keeps its shape, to a pixel or two, or is squeezed to a square for a network."""
    across, down = (own / other for own, other in zip(real, listed, strict=True))
    is_same_shape = abs(math.log(across / down)) < max(_SAME_SHAPE, 2 / min(*real, *listed))
    return is_same_shape or (real[0] == real[1] and 1 not in (across, down))


def _mark_fractions(images: Sequence[LabelledImage]) -> None:
    """Values in 0-1 are not scaled up, since they may start from a corner or, as YOLO's do, from the centre."""

    def is_tiny(instance: Instance) -> bool:
        return not instance.flaw and max(instance.rectangle) <= 1 and min(instance.rectangle[2:]) > 0

    if not any(value % 1 for image in images for one in image.instances if is_tiny(one) for value in one.rectangle):
        return
    for image in images:
        flaw = Skipped("box in 0-1", f"{image.where}: a box of {image.name} is in 0-1. This format's are in pixels.")
        image.instances = [dataclasses.replace(one, flaw=flaw) if is_tiny(one) else one for one in image.instances]
