"""Reads the TIFFs of microscopes, satellites and scanners: any depth, bands, planes and no-data values."""

import contextlib
import itertools
import math
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags, Image

from tfcount.errors import ImageError
from tfcount.images import file_kinds, levels, rasters

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_BYTES = 2**30  # Of all bands, once decoded

_KINDS, _EXTRA = tifffile.PHOTOMETRIC, tifffile.EXTRASAMPLE
_READ = (_KINDS.MINISWHITE, _KINDS.MINISBLACK, _KINDS.RGB, _KINDS.PALETTE)
_NO_DATA, _PAGES_SEARCHED = 42113, 64


def read(file: BinaryIO, max_pixels: int) -> Image.Image | None:
    """Returns 8 bits a band, with the orientation still to be applied.

    It is None for what is left to Pillow: inks and other colour spaces.
    """
    with tifffile.TiffFile(file) as tiff:
        page = _only_picture(tiff)
        is_decoded_to_rgb = page.photometric == _KINDS.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        if page.photometric not in _READ and not is_decoded_to_rgb:
            if page.offset != tiff.pages[0].offset:  # Pillow would open the preview.
                raise ImageError("it has a preview first, and a rare colour space. Save it in RGB.")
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
        bands = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        image = Image.fromarray(_shown(bands, page, _without_data(bands, page) | _masked(tiff, page)))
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


def _shown(bands: np.ndarray, page: tifffile.TiffPage, is_missing: np.ndarray) -> np.ndarray:
    """Takes `(height, width, bands)` to grey or RGB, with any alpha band after it."""
    if bands.dtype.kind == "c":
        raise ImageError("its pixels are complex numbers. Save their magnitude.")
    alpha = None
    if _has_alpha(page):
        bands, alpha = bands[..., :-1], bands[..., -1:]
        is_missing = is_missing | (alpha[..., 0] == 0)
    if page.photometric == _KINDS.PALETTE and (colours := page.colormap) is not None:
        bands = (colours.T >> 8 * int(colours.max() > 255)).astype(np.uint8)[bands[..., 0].astype(np.uint16)]
    elif page.bitspersample < 8:
        bands = bands.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if is_missing.all():
        raise ImageError("all its pixels are transparent, or marked as having no data.")
    shown = rasters.shown(bands[..., :3] if page.photometric == _KINDS.RGB else bands, is_missing)
    shown = 255 - shown if page.photometric == _KINDS.MINISWHITE else shown
    if alpha is not None:
        shown = np.concatenate([shown, levels.scaled(alpha, 0, float(alpha.max()))], axis=-1)
    return shown[..., 0] if shown.shape[-1] == 1 else shown


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] in (_EXTRA.ASSOCALPHA, _EXTRA.UNASSALPHA)


def _without_data(bands: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Marks the pixels that are not finite, or that have GDAL's no-data value."""
    bands, is_float = bands[..., : bands.shape[-1] - _has_alpha(page)], bands.dtype.kind == "f"
    missing = ~np.isfinite(bands).all(axis=-1) if is_float else np.zeros(bands.shape[:2], bool)
    with contextlib.suppress(ValueError), np.errstate(over="ignore"):
        value = float(page.tags.valueof(_NO_DATA, "").replace(",", "."))
        # The value is text, which may have fewer digits than the pixels.
        has_it = np.isclose(bands, value, rtol=1e-5, atol=0) if is_float else bands == value
        missing |= (np.all if value in (0, 255) else np.any)(has_it, axis=-1)  # A pure colour has such bands too.
    return missing


def _masked(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> np.ndarray:
    pages = (own.aspage() for own in itertools.islice(tiff.pages, _PAGES_SEARCHED))
    masks = (own for own in pages if own.is_mask and own.shape == (page.imagelength, page.imagewidth))
    return next((own.asarray() == 0 for own in masks), np.zeros((), bool))
