import concurrent.futures
import io
import logging
import struct
import subprocess
import sys
import unicodedata
import warnings
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tfcount import ImageError
from tfcount.images.decode import read_image
from tfcount.images.listing import list_images
from tfcount.images.resize import resize, resize_array, resize_one

# Four flat quarters, so that a lossy format keeps them and any turn or flip shows.
COLOURS = np.array([[[200, 40, 40], [40, 180, 60]], [[40, 60, 200], [230, 220, 210]]], np.uint8)
PIXELS = COLOURS.repeat(32, axis=0).repeat(48, axis=1)
GREY = np.asarray(Image.fromarray(PIXELS).convert("L"))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_shows(actual, expected):
    assert (actual.shape, actual.dtype) == ((64, 96, 3), np.uint8)
    np.testing.assert_allclose(actual[16::32, 24::48], np.atleast_3d(expected[16::32, 24::48]) * np.ones(3), atol=6)


@pytest.mark.parametrize(
    "case",
    "RGB/JPEG RGB/PNG RGB/WEBP RGB/HEIF RGB/AVIF RGB/BMP RGB/TIFF RGBA/PNG RGBA/WEBP P/PNG P/GIF P/BMP P/TIFF "
    "CMYK/JPEG CMYK/TIFF L/JPEG L/PNG LA/PNG".split(),
)
def test_formats_and_modes(case):
    mode, kind = case.split("/")
    image = Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert_shows(read_image(encoded(image, kind)), GREY if mode.startswith("L") else PIXELS)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_not_clipped_to_white(kind):
    assert_shows(read_image(encoded(Image.fromarray(GREY.astype(np.uint16) * 257), kind)), GREY)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, PIXELS[:, ::-1]),
        (3, PIXELS[::-1, ::-1]),
        (5, PIXELS.swapaxes(0, 1)),
        (6, np.rot90(PIXELS)),
        (8, np.rot90(PIXELS, -1)),
    ],
)
def test_exif_orientation_is_undone(kind, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_shows(read_image(encoded(Image.fromarray(stored), kind, exif=exif.tobytes())), PIXELS)


def test_transparency_is_shown_on_white():
    assert read_image(np.array([[[9, 9, 9, 0], [9, 9, 9, 255]]], np.uint8)).tolist() == [[[255] * 3, [9] * 3]]


def test_an_animation_gives_its_first_frame():
    frames = [Image.fromarray(PIXELS), Image.fromarray(255 - PIXELS)]
    assert_shows(read_image(encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])), PIXELS)


@pytest.mark.parametrize(
    "image", [PIXELS, PIXELS / 255, PIXELS.astype("f"), PIXELS.astype(int), Image.fromarray(PIXELS)]
)
def test_arrays_and_pillow_images(image):
    np.testing.assert_array_equal(read_image(image), PIXELS)


def test_floats_that_overshoot_are_clipped():
    assert read_image(np.array([[-0.02, 0.4, 1.02]]))[0, :, 0].tolist() == [0, 102, 255]


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        (png_header(12_000, 11_000), "120 megapixels"),
        (png_header(90_000, 90_000), "120 megapixels"),
        *(
            (encoded(Image.effect_noise((128, 128), 64).convert("RGB"), kind)[:-2000], "damaged")
            for kind in ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_line_with_its_name(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "photo.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"\A.*photo\.jpg: .*{cause}.*\Z"):
        read_image(tmp_path / "photo.jpg")


@pytest.mark.parametrize(
    "image", [np.zeros((3, 8, 8)), np.zeros((0, 8, 3)), -np.ones((8, 8)), np.full((8, 8), np.nan), 7]
)
def test_a_bad_array_is_refused(image):
    with pytest.raises(ImageError):
        read_image(image)


def test_listing_leaves_out_hidden_and_other_files(tmp_path):
    for name in ("b.JPG", "a/c.heic", "notes.txt", "._b.JPG", ".thumbnails/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "a/c.heic", tmp_path / "b.JPG"]


@given(height=st.integers(1, 200), width=st.integers(1, 200))
def test_resize_is_within_two_levels_of_pillow(height, width):
    pixels = np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)
    expected = Image.fromarray(pixels).resize((64, height)).resize((64, 64))  # Bicubic, across and then down
    np.testing.assert_allclose(np.asarray(resize(pixels, 64), int), np.asarray(expected, int), atol=2)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    "case", ["grey.png", "grey.tif", "colour.png", "colour.tif", "colour.ppm", "alpha.png", "plain.tif"]
)
def test_any_depth_in_sixteen_bits_gives_the_eight_bit_image(case, bits):
    expected = GREY if "grey" in case else PIXELS
    deep = np.rint(expected * ((2**bits - 1) / 255)).astype(np.uint16)[
        ..., :: 1 if "grey" in case else -1
    ]  # OpenCV's BGR
    if "alpha" in case:
        deep = np.dstack([deep, np.full(GREY.shape, 65535, np.uint16)])
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "plain" in case else []
    pixels = read_image(cv2.imencode(case[-4:], deep, options)[1].tobytes())
    np.testing.assert_array_equal(pixels, np.broadcast_to(np.atleast_3d(expected), PIXELS.shape))


@pytest.mark.parametrize("channels", [1, 3])
def test_a_narrow_band_is_stretched_in_spite_of_a_dead_and_a_hot_pixel(channels):
    deep = np.full((80, 90, channels), 51200, np.uint16)
    deep[:, 30:], deep[:, 60:], deep[0, 0], deep[0, 1] = 51600, 52200, 0, 65535
    assert read_image(cv2.imencode(".png", deep)[1].tobytes())[40, ::30, 0].tolist() == [0, 102, 255]


def test_a_jpeg_2000_with_ten_bits_in_sixteen():
    assert_shows(read_image(cv2.imencode(".jp2", PIXELS[..., ::-1].astype(np.uint16) * 4)[1].tobytes()), PIXELS)


def test_a_flat_deep_image_is_not_stretched_into_noise():
    deep = 51400 + np.random.default_rng(0).integers(4, size=(20, 20), dtype=np.uint16)
    assert set(read_image(deep).ravel()) == {200}


def test_temperatures_in_kelvin_are_not_clipped_to_white():
    assert read_image(np.array([[290.0, 292.0, 300.0]]))[0, :, 0].tolist() == [0, 51, 255]


def test_a_folder_s_links_and_stereo_photographs_are_listed_and_raw_files_reported(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tfcount"), "propagate", True)
    for name in ("in/a.MPO", "in/b.CR2", "in/notes.txt", "elsewhere/c.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for link, target in (("in/linked", "elsewhere"), ("elsewhere/back", "in"), ("in/up", ".")):
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list_images(tmp_path / "in") == [tmp_path / "in/a.MPO", tmp_path / "in/linked/c.jpg"]
    assert "Left out 1 RAW file" in caplog.text and "b.CR2" in caplog.text


@pytest.mark.parametrize(
    ("folder", "file", "asked"), [("NFD", "NFD", "NFC"), ("NFC", "NFC", "NFD"), ("NFC", "NFD", "NFC")]
)
def test_a_name_is_found_in_either_unicode_form(tmp_path, folder, file, asked):
    (parent := tmp_path / unicodedata.normalize(folder, "été")).mkdir()
    Image.fromarray(PIXELS).save(parent / unicodedata.normalize(file, "café.png"))
    assert_shows(read_image(tmp_path / unicodedata.normalize(asked, "été/café.png")), PIXELS)


def test_a_sound_image_is_not_called_damaged_when_memory_runs_out(tmp_path):
    Image.new("RGB", (9000, 9000)).save(tmp_path / "large.png")
    code = """
import resource, sys
from tfcount.images.decode import read_image
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
read_image(sys.argv[1])
"""
    process = subprocess.run([sys.executable, "-c", code, tmp_path / "large.png"], capture_output=True, text=True)
    assert "large.png: there is not enough memory to decode it" in process.stderr


def test_threads_leave_the_program_s_warning_filters_alone():
    before, content = list(warnings.filters), encoded(Image.fromarray(PIXELS).resize((900, 900)), "PNG")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        during = list(pool.map(lambda _: (read_image(content), list(warnings.filters))[1], range(40)))
    assert all(filters == before for filters in (*during, warnings.filters))


def test_strips_make_no_difference(monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(53, 40, 3), dtype=np.uint8)
    for module in ("decode", "resize"):
        monkeypatch.setattr(f"tfcount.images.{module}._STRIP_PIXELS", 200)
    np.testing.assert_array_equal(read_image(pixels), pixels)
    np.testing.assert_array_equal(resize_one(pixels, 16), resize(pixels, 16))
    np.testing.assert_array_equal(resize_array(pixels, 16), resize(pixels, 16))
