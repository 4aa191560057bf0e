"""Reads images with Pillow. Does not import TensorFlow, so a bad file is refused at once."""

import contextlib
import io
import logging
import os
import re
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from tfcount.errors import ImageError, ImageMemoryError, first_line
from tfcount.images import levels
from tfcount.io import paths
from tfcount.types import PathLike

ImageLike: TypeAlias = PathLike | bytes | BinaryIO | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000
# Named, because Pillow would hand some other formats (EPS) to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
_STRIP_PIXELS = 4_000_000
_NEARLY_BLACK = 16  # Pillow gives only the upper 8 bits of JPEG 2000's colours.
_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels"

_log = logging.getLogger(__name__)

pillow_heif.register_heif_opener()


def is_named_like_an_image(path: PathLike) -> bool:
    return Image.registered_extensions().get(Path(path).suffix.lower()) in (*_FORMATS, "MPO")  # An MPO opens as a JPEG.


def read_file(path: Path) -> bytes:
    """An image's bytes, not decoded."""
    try:
        return paths.as_stored(path).read_bytes()
    except OSError as error:
        raise ImageError(f"{path}: {first_line(error)}.") from error


def read_image(image: ImageLike, name: str = "image") -> np.ndarray:
    """Returns upright uint8 RGB pixels, `(height, width, 3)`. Transparent areas become white.

    Errors call an image that is not a path by `name`.

    Raises:
        ImageError: The image is missing, empty, damaged, of an unknown format, or larger than `MAX_PIXELS`.
    """
    if isinstance(image, paths.RemotePath):
        image, name = read_file(paths.parse(image)), str(image)
    elif paths.is_url(image):
        raise ImageError(f"{image!s}: a local file is needed here, not a URL.")
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else name
    try:
        return _read(image)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except MemoryError:
        raise ImageMemoryError(name) from None
    except Warning:  # The caller has made Pillow's remarks errors.
        raise
    except Image.DecompressionBombError:
        raise ImageError(f"{name}: larger than {_LIMIT}.") from None
    except UnidentifiedImageError:
        raise ImageError(
            f"{name}: not an image, or its header is damaged (JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP and TIFF are read)."
        ) from None
    except Exception as error:  # Decoders report damage with many types: OSError, SyntaxError, EOFError, ...
        if isinstance(error, OSError) and error.filename:
            raise ImageError(f"{name}: {first_line(error)}.") from None
        if re.search("out of memory|memory alloc|Not enough memory", str(error), re.IGNORECASE):
            raise ImageMemoryError(name) from None
        raise ImageError(f"{name}: the image is truncated or damaged ({first_line(error)}).") from error


def _read(image: ImageLike) -> np.ndarray:
    if isinstance(image, Image.Image):
        return _upright_rgb(image)
    if isinstance(image, bytes | bytearray):
        return _decode(io.BytesIO(image))
    if hasattr(image, "read"):
        return _decode(io.BytesIO(image.read()))
    if isinstance(image, str | os.PathLike):
        with open(paths.as_stored(Path(image)), "rb") as file:
            return _decode(file if file.seekable() else io.BytesIO(file.read()))
    if isinstance(image, np.ndarray) and _is_read_already(image):
        return image
    if hasattr(image, "__array__"):
        return _upright_rgb(_from_array(np.asarray(image)))
    raise ImageError(f"expected a path, bytes, a file, a Pillow image or an array, not {type(image).__name__}.")


def _is_read_already(array: np.ndarray) -> bool:
    """Says whether it is what `read_image` returns. That cannot change, so a large one need not be copied."""
    is_rgb = array.dtype == np.uint8 and array.shape[2:] == (3,) and 0 < array.size <= 3 * MAX_PIXELS
    return is_rgb and array.flags.owndata and not array.flags.writeable


def _decode(file: BinaryIO) -> np.ndarray:
    if not file.read(1):
        raise ImageError("the file is empty.")
    file.seek(0)
    Image.init()
    formats = [kind for kind in _FORMATS if kind in Image.OPEN]
    with Image.open(file, formats=formats) as image:
        if levels.has_deep_colour(image) and image.width * image.height <= MAX_PIXELS:
            file.seek(0)
            return _upright_rgb(levels.with_lower_bytes(image, Image.open(io.BytesIO(file.read()), formats=formats)))
        pixels = _upright_rgb(image)
        if image.format == "JPEG2000" and image.mode.startswith("RGB") and 0 < pixels.max() <= _NEARLY_BLACK:
            raise ImageError("it is nearly black, as if it had 10 or 12 bits of colour in 16. Save it as PNG or TIFF.")
        return pixels


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (3, 4))):
        raise ImageError(f"an array must be (height, width) or (height, width, 1, 3 or 4), not {array.shape}.")
    return Image.fromarray(levels.to_uint8(array))


def _upright_rgb(image: Image.Image) -> np.ndarray:
    if image.width * image.height > MAX_PIXELS:
        raise ImageError(f"{image.width}x{image.height} is larger than {_LIMIT}.")
    if not image.width * image.height:
        raise ImageError("the image has no pixels.")
    image.load()
    try:
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # It would copy an upright image too.
            image = ImageOps.exif_transpose(image)
    except MemoryError:
        raise
    except Exception:  # Damaged EXIF does not spoil the pixels.
        _log.debug("An image's EXIF is damaged, so it is taken to be upright.")
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white.
        image = Image.fromarray(levels.to_uint8(np.asarray(image)))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with contextlib.suppress(ImageCms.PyCMSError):  # Nor does a damaged profile.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels, rows = np.empty((image.height, image.width, 3), np.uint8), max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):  # All at once would take two more copies of a large photograph.
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.asarray(strip.convert("RGB"))
    pixels.setflags(write=False)
    return pixels
