"""Reads the TIFFs of microscopes, satellites and scanners: any depth, bands, planes and no-data values."""

import contextlib
import itertools
import math
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags, Image

from tfcount.errors import ImageError
from tfcount.images import file_kinds, levels

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_BYTES = 2**30  # Of all bands, once decoded

_KINDS, _EXTRA = tifffile.PHOTOMETRIC, tifffile.EXTRASAMPLE
_NO_DATA, _PAGES_SEARCHED = 42113, 64


def read(file: BinaryIO, max_pixels: int) -> Image.Image | None:
    """Returns 8 bits a band, with the orientation still to be applied.

    It is None for what is left to Pillow: palettes, inks and other colour spaces, and more than `max_pixels`.
    """
    with tifffile.TiffFile(file) as tiff:
        page = _only_picture(tiff)
        if page.photometric not in (_KINDS.MINISWHITE, _KINDS.MINISBLACK, _KINDS.RGB):
            return None
        if page.imagewidth * page.imagelength > max_pixels:
            raise Image.DecompressionBombError
        if page.nbytes > MAX_BYTES:
            raise ImageError(f"its {page.samplesperpixel} bands take more than the limit of {MAX_BYTES // 2**30} GiB.")
        if any(
            at + size > tiff.filehandle.size for at, size in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise EOFError("some of its pixels are missing")
        planes = page.asarray(squeeze=False)[:, 0]
        image = Image.fromarray(_shown(planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1), page))
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof(ExifTags.Base.Orientation, 1))
        return image


def upright_size(file: BinaryIO) -> tuple[int, int]:
    with tifffile.TiffFile(file) as tiff:
        page = _only_picture(tiff)
        is_turned = page.tags.valueof(ExifTags.Base.Orientation, 1) > 4
        return (page.imagelength, page.imagewidth) if is_turned else (page.imagewidth, page.imagelength)


def _only_picture(tiff: tifffile.TiffFile) -> tifffile.TiffPage:
    """Previews, masks and a pyramid's smaller levels are no further pictures."""
    pages = [own.aspage() for own in itertools.islice(tiff.pages, _PAGES_SEARCHED)]
    pages += [own.aspage() for own in itertools.islice(pages[0].pages or (), _PAGES_SEARCHED)]
    if any(own.is_dng or own.photometric in (_KINDS.CFA, _KINDS.LINEAR_RAW) for own in pages):
        raise ImageError(file_kinds.IS_RAW)
    main = max(pages, key=lambda own: (not own.is_mask, own.imagewidth * own.imagelength))

    def is_other(own: tifffile.TiffPage) -> bool:
        expected = own.imagewidth * main.imagelength / main.imagewidth
        is_level = own.imagewidth < main.imagewidth and math.isclose(own.imagelength, expected, abs_tol=2)
        return not (own is main or own.is_reduced or own.is_mask or is_level)

    # ImageJ describes only the first page of a large stack.
    if max(1 + sum(map(is_other, pages)), main.imagedepth, (tiff.imagej_metadata or {}).get("images", 1)) > 1:
        raise ImageError(
            "it has several pages, such as channels, slices or frames. Which is to be counted? Save that page as a "
            "file of its own, or merge the channels into one RGB image."
        )
    return main


def _shown(bands: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Takes `(height, width, bands)` to grey or RGB, with any alpha band after it."""
    if bands.dtype.kind == "c":
        raise ImageError("its pixels are complex numbers. Save their magnitude.")
    if page.bitspersample < 8:
        bands = bands.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    alpha = None
    if page.extrasamples and page.extrasamples[-1] in (_EXTRA.ASSOCALPHA, _EXTRA.UNASSALPHA):
        bands, alpha = bands[..., :-1], bands[..., -1:]
    bands = bands[..., :3] if page.photometric == _KINDS.RGB else bands
    is_missing = _without_data(bands, page) | (False if alpha is None else alpha[..., 0] == 0)
    known = bands[~is_missing] if is_missing.any() else bands.reshape(-1, bands.shape[-1])
    if not known.size:
        raise ImageError("all its pixels are transparent, or marked as having no data.")
    if is_missing.any():  # Such a border then stands out no more than the ground does.
        bands[is_missing] = np.median(known[:: len(known) // 10**6 + 1], axis=0)
    if bands.shape[-1] not in (1, 3):  # No band is known to be a colour, and the objects may be in any.
        bands, known = (own.mean(-1, np.float32, keepdims=True) for own in (bands, known))
    shown = bands if bands.dtype == np.uint8 else levels.scaled(bands, *levels.of_measurements(known))
    shown = 255 - shown if page.photometric == _KINDS.MINISWHITE else shown
    if alpha is not None:
        shown = np.concatenate([shown, levels.scaled(alpha, 0, float(alpha.max()))], axis=-1)
    return shown[..., 0] if shown.shape[-1] == 1 else shown


def _without_data(bands: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Marks the pixels that are not finite, or that have GDAL's no-data value in every band."""
    is_float = bands.dtype.kind == "f"
    missing = ~np.isfinite(bands).all(axis=-1) if is_float else np.zeros(bands.shape[:2], bool)
    with contextlib.suppress(ValueError), np.errstate(over="ignore"):
        value = float(page.tags.valueof(_NO_DATA, "").replace(",", "."))
        # The value is text, which may have fewer digits than the pixels.
        missing |= (np.isclose(bands, value, rtol=1e-5, atol=0) if is_float else bands == value).all(axis=-1)
    return missing
