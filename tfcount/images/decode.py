"""Reads images with Pillow, and what that cannot with tifffile and imagecodecs.

It does not import TensorFlow, so a bad file is refused at once.
"""

import contextlib
import io
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, TypeAlias

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from tfcount.errors import ImageError, ImageMemoryError, first_line
from tfcount.images import file_kinds, headers, levels, tiff
from tfcount.io import paths
from tfcount.types import PathLike


class _Array(Protocol):
    def __array__(self) -> np.ndarray: ...


ImageLike: TypeAlias = PathLike | bytes | BinaryIO | Image.Image | _Array

MAX_PIXELS = 120_000_000
# Named, because Pillow would hand some other formats (EPS) to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
_STRIP_PIXELS = 4_000_000
_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels"

_log = logging.getLogger(__name__)

pillow_heif.register_heif_opener()


class Jpeg(NamedTuple):
    """A file that was decoded smaller than it is."""

    content: bytes
    name: str
    size: tuple[int, int]  # Upright, and in full


_Reduction: TypeAlias = Callable[[tuple[int, int]], int]
_Read: TypeAlias = tuple[np.ndarray, Jpeg | None]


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
    return read(image, name, lambda size: 1)[0]


def read(image: ImageLike, name: str, reduction: _Reduction) -> _Read:
    """Is `read_image`, but divides a JPEG's sides by the `reduction` for its size: 1, 2, 4 or 8."""
    if isinstance(image, paths.RemotePath):
        image, name = read_file(paths.parse(image)), str(image)
    elif paths.is_url(image):
        raise ImageError(f"{image!s}: a local file is needed here, not a URL.")
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else name
    try:
        return _read(image, name, reduction)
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


def _read(image: ImageLike, name: str, reduction: _Reduction) -> _Read:
    if isinstance(image, Image.Image):
        return _upright_rgb(image), None
    if isinstance(image, bytes | bytearray):
        return _decode(io.BytesIO(image), name, reduction)
    if hasattr(image, "read"):
        return _decode(io.BytesIO(image.read()), str(getattr(image, "name", name)), reduction)
    if isinstance(image, str | os.PathLike):
        with open(paths.as_stored(Path(image)), "rb") as file:
            return _decode(file if file.seekable() else io.BytesIO(file.read()), name, reduction)
    if isinstance(image, np.ndarray) and _is_read_already(image):
        return image, None
    if hasattr(image, "__array__"):
        return _upright_rgb(_from_array(np.asarray(image))), None
    raise ImageError(f"expected a path, bytes, a file, a Pillow image or an array, not {type(image).__name__}.")


def _is_read_already(array: np.ndarray) -> bool:
    """Says whether it is what `read_image` returns. That cannot change, so a large one need not be copied."""
    is_rgb = array.dtype == np.uint8 and array.shape[2:] == (3,) and 0 < array.size <= 3 * MAX_PIXELS
    return is_rgb and array.flags.owndata and not array.flags.writeable


def _decode(file: BinaryIO, name: str, reduction: _Reduction) -> _Read:
    if not (head := file.read(file_kinds.HEAD_BYTES)):
        raise ImageError("the file is empty.")
    if cause := file_kinds.why_unread(name, head):
        raise ImageError(cause)
    file.seek(0)
    if head.startswith(tiff.SIGNATURES) and (raster := tiff.read(file, MAX_PIXELS)):
        return _upright_rgb(raster), None
    file.seek(0)
    Image.init()
    with Image.open(file, formats=[kind for kind in _FORMATS if kind in Image.OPEN]) as image:
        is_allowed = image.width * image.height <= MAX_PIXELS
        if is_allowed and image.format in ("JPEG", "MPO") and (divisor := reduction(size := image.size)) > 1:
            image.draft(None, (image.width // divisor, image.height // divisor))
            image.load()
            upright = _upright(image)
            is_turned = upright is not image and headers.is_turned(image)
            file.seek(0)
            return _rgb(upright), Jpeg(file.read(), name, size[::-1] if is_turned else size)
        deep = _deep_colour(image, file) if is_allowed else None
        if deep is None:
            return _upright_rgb(image), None
        colours = 1 if deep.shape[-1] == 2 else 3
        alpha = deep[..., colours:]  # JPEG 2000's may have 12 bits.
        alpha = levels.scaled(alpha, 0, 65535 if image.format == "PNG" else float(alpha.max(initial=1)))
        scaled = Image.fromarray(np.concatenate([levels.to_uint8(deep[..., :colours]), alpha], axis=-1))
        scaled.info["exif"] = image.getexif().tobytes()
        return _upright_rgb(scaled), None


def _deep_colour(image: ImageFile.ImageFile, file: BinaryIO) -> np.ndarray | None:
    """Returns the bands of a colour image with more than 8 bits, of which Pillow would keep the upper 8."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM", "JPEG2000"):
        return None
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        file.seek(image.tile[0].offset)
        return np.frombuffer(file.read(), ">u2", 3 * image.width * image.height).reshape(-1, image.width, 3)
    if image.format == "JPEG2000" or (image.format == "PNG" and ";16" in str(image.tile[0].args)):
        import imagecodecs

        file.seek(0)
        bands = (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(file.read())
        return np.asarray(bands) if bands.dtype == np.uint16 else None
    return None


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
    return _rgb(_upright(image))


def _upright(image: Image.Image) -> Image.Image:
    try:
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # It would copy an upright image too.
            return ImageOps.exif_transpose(image)
    except MemoryError:
        raise
    except Exception:  # Damaged EXIF does not spoil the pixels.
        _log.debug("An image's EXIF is damaged, so it is taken to be upright.")
    return image


def _rgb(image: Image.Image) -> np.ndarray:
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
