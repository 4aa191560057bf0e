"""Reads images with Pillow. Does not import TensorFlow, so a bad file is refused at once."""

import contextlib
import io
import os
import warnings
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from tfcount.errors import ImageError, first_line
from tfcount.io import paths
from tfcount.types import PathLike

ImageLike: TypeAlias = PathLike | bytes | BinaryIO | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000
# Named, because Pillow would hand some other formats (EPS) to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels"

pillow_heif.register_heif_opener()


def is_named_like_an_image(path: PathLike) -> bool:
    return Image.registered_extensions().get(Path(path).suffix.lower()) in _FORMATS


def list_images(folder: Path) -> list[Path]:
    """Lists the files under `folder` that are named like images, sorted. Hidden files and folders are left out."""
    names = paths.files_under(folder, is_named_like_an_image, follow_links=False)
    return sorted(folder / name for name in names if "/." not in f"/{name}")


def read_file(path: Path | paths.RemotePath) -> bytes:
    """An image's bytes, not decoded."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"{path}: {first_line(error)}.") from error


def read_image(image: ImageLike, name: str = "image") -> np.ndarray:
    """Returns upright uint8 RGB pixels, `(height, width, 3)`. Transparent areas become white.

    Errors call an image that is not a path by `name`.

    Raises:
        ImageError: The image is missing, empty, damaged, of an unknown format, or larger than `MAX_PIXELS`.
    """
    if isinstance(image, paths.RemotePath):
        image, name = read_file(image), str(image)
    elif paths.is_url(image):
        raise ImageError(f"{image!s}: a local file is needed here, not a URL.")
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else name
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's remarks on size and damaged metadata
            return _read(image)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except Image.DecompressionBombError:
        raise ImageError(f"{name}: larger than {_LIMIT}.") from None
    except UnidentifiedImageError:
        raise ImageError(
            f"{name}: not an image, or its header is damaged (JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP and TIFF are read)."
        ) from None
    except Exception as error:  # Decoders report damage with many types: OSError, SyntaxError, EOFError, ...
        if isinstance(error, OSError) and error.filename:
            raise ImageError(f"{name}: {first_line(error)}.") from None
        raise ImageError(f"{name}: the image is truncated or damaged ({first_line(error)}).") from error


def _read(image: ImageLike) -> np.ndarray:
    if isinstance(image, Image.Image):
        return _upright_rgb(image)
    if isinstance(image, bytes | bytearray):
        return _decode(io.BytesIO(image))
    if hasattr(image, "read"):
        return _decode(io.BytesIO(image.read()))
    if isinstance(image, str | os.PathLike):
        with open(image, "rb") as file:
            return _decode(file if file.seekable() else io.BytesIO(file.read()))
    if hasattr(image, "__array__"):
        return _upright_rgb(_from_array(np.asarray(image)))
    raise ImageError(f"expected a path, bytes, a file, a Pillow image or an array, not {type(image).__name__}.")


def _decode(file: BinaryIO) -> np.ndarray:
    if not file.read(1):
        raise ImageError("the file is empty.")
    file.seek(0)
    Image.init()
    with Image.open(file, formats=[kind for kind in _FORMATS if kind in Image.OPEN]) as image:
        return _upright_rgb(image)


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (3, 4))):
        raise ImageError(f"an array must be (height, width) or (height, width, 1, 3 or 4), not {array.shape}.")
    return Image.fromarray(_to_uint8(array))


def _to_uint8(levels: np.ndarray) -> np.ndarray:
    """Scales by the narrowest usual range that holds the values: 0-1 (floats only), 0-255, 12 bits or 16 bits."""
    if levels.dtype == np.uint8:
        return levels
    lowest, highest = float(levels.min()), float(levels.max())
    is_whole = levels.dtype.kind in "iu"
    slack = 0 if is_whole else 0.25  # Resizing in floating point overshoots.
    ranges = (255, 4095, 65535) if is_whole else (1, 255, 4095, 65535)
    white = next((top for top in ranges if highest <= top * (1 + slack)), None)
    if white is None or lowest < -slack * white:
        raise ImageError(f"pixel values must lie in 0-1, 0-255 or 0-65535, but they span {lowest:g} to {highest:g}.")
    return np.rint(np.clip(levels.astype(np.float32) * (255 / white), 0, 255)).astype(np.uint8)


def _upright_rgb(image: Image.Image) -> np.ndarray:
    if image.width * image.height > MAX_PIXELS:
        raise ImageError(f"{image.width}x{image.height} is larger than {_LIMIT}.")
    if not image.width * image.height:
        raise ImageError("the image has no pixels.")
    image.load()
    with contextlib.suppress(Exception):  # Damaged EXIF does not spoil the pixels.
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white.
        image = Image.fromarray(_to_uint8(np.asarray(image)))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with contextlib.suppress(ImageCms.PyCMSError):  # Nor does a damaged profile.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
