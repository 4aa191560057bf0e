"""The in-graph decoder against the Pillow one."""

import io
import struct

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tfcount.export.sent_photograph import SentPhotograph

from tfcount.images.decode import read_image

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(13, 22, 4), dtype=np.uint8))


@tf.function(input_signature=[tf.TensorSpec((), tf.string)], autograph=False)
def graph(content):
    photograph, error = SentPhotograph.read(content)
    return photograph.smallest, error


def encoded(kind, mode="RGB", image=NOISE, **options):
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def assert_same(content, tolerance=0):
    pixels, error = graph(content)
    assert error == ""
    np.testing.assert_allclose(pixels.numpy().astype(int), read_image(content), atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")),
        ("JPEG", "RGB", {"progressive": True, "subsampling": 0, "icc_profile": b"\xff\xda\xff\xc0" * 40_000}),
        ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (5, 5))]}),
        *(("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("PNG", "L", {"transparency": int(np.asarray(NOISE.convert("L"))[0, 0])}),
        ("PNG", "RGB", {"transparency": NOISE.getpixel((0, 0))[:3]}),
        *(("PNG", None, {"image": NOISE.convert("RGB").quantize(4), **alpha}) for alpha in ({}, {"transparency": 1})),
        ("GIF", "RGB", {}),
        ("GIF", "RGB", {"comment": "long " * 200, "loop": 0, "interlace": False, "include_color_table": True}),
        ("GIF", "RGB", {"save_all": True, "append_images": [Image.new("RGB", NOISE.size)]}),
        ("BMP", "RGB", {}),
    ],
)
def test_formats(kind, mode, options):
    assert_same(encoded(kind, mode, **options), tolerance=int(mode in ("CMYK", "RGBA", "LA", "P")))


@settings(max_examples=100)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP"]), st.integers(1, 8), st.binary(max_size=6))
def test_bytes_after_the_image_do_no_harm(kind, width, trailer):
    assert_same(encoded(kind, image=NOISE.crop((0, 0, width, 9))) + trailer)


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_sixteen_bit_grey(white):
    assert_same(encoded("PNG", None, Image.fromarray(np.linspace(0, white, 60).astype(np.uint16).reshape(6, 10))))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
def test_orientation(kind, endian, orientation):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = endian, "A camera", orientation
    assert_same(encoded(kind, exif=exif))


@settings(max_examples=60)
@given(st.binary(max_size=40), st.sampled_from([b"", b"II*\0\x08\0\0\0", b"MM\0*\0\0\0\x08"]))
def test_damaged_exif_leaves_the_pixels(junk, start):
    pixels, error = graph(encoded("JPEG", exif=b"Exif\0\0" + start + junk))
    assert (error, sorted(pixels.shape)) == ("", [3, 13, 22])


@settings(max_examples=150)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP"]), st.floats(0, 0.999))
def test_a_truncated_file_gets_an_error_and_raises_none(kind, share):
    content = encoded(kind)
    assert graph(content[: int(share * len(content))])[1] != ""


def resized_in_the_header(kind, marker, skip, layout):
    content = encoded(kind)
    start, size = content.index(marker) + skip, struct.pack(layout, 20_000, 20_000)
    return content[:start] + size + content[start + len(size) :]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        *((content, "not a JPEG") for content in (b"hello", encoded("WEBP"), encoded("TIFF"), encoded("BMP", "P"))),
        (encoded("JPEG").replace(b"\xff\xc0", b"\xff\xc3"), "not a JPEG"),
        (resized_in_the_header("JPEG", b"\xff\xc0", 5, ">HH"), "120 megapixels"),
        (resized_in_the_header("PNG", b"IHDR", 4, ">II"), "120 megapixels"),
        (resized_in_the_header("GIF", b"GIF", 6, "<HH"), "120 megapixels"),
        (resized_in_the_header("BMP", b"BM", 18, "<II"), "120 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_decoded_is_named(content, message):
    assert message in graph(content)[1].numpy().decode()


@settings(max_examples=60)
@given(st.integers(1, 4), st.integers(0, 65535), st.sampled_from([5, 200, 1000, 4000, 16000, 65535]), st.booleans())
def test_any_band_of_sixteen_bit_values(channels, start, span, from_zero):
    levels = np.random.default_rng(span).integers(span + 1, size=(50, 60, channels)) + (0 if from_zero else start)
    assert_same(tf.io.encode_png(levels.clip(0, 65535).astype(np.uint16)).numpy(), tolerance=1)
