"""TIFFs as GDAL, ImageJ and cameras write them, and the files that only look like pictures."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.images.test_decode import GREY, PIXELS, assert_shows
from tfcount import ImageError
from tfcount.images import headers
from tfcount.images.decode import read_image
from tfcount.images.listing import list_images


def tiff(*pages, **options):
    """A page is its pixels, or those with options of its own."""
    with tifffile.TiffWriter(file := io.BytesIO(), byteorder=options.pop("byteorder", None)) as writer:
        for page in pages:
            pixels, own = page if isinstance(page, tuple) else (page, {})
            writer.write(pixels, **({"metadata": None} | options | own))
    return file.getvalue()


@given(
    st.sampled_from([("u1", 1), ("u2", 16), ("u2", 257), ("i2", 16), ("u4", 257), ("f4", 1 / 255), ("f8", 1)]),
    st.sampled_from(["rgb", "minisblack"]),
    st.booleans(),
    st.sampled_from([None, "lzw", "zlib", "zstd"]),
    st.sampled_from([None, (32, 48)]),
    st.sampled_from("<>"),
)
def test_three_bands_of_any_depth_and_layout(depth, photometric, is_planar, compression, tile, byteorder):
    values = (PIXELS * float(depth[1])).astype(depth[0])
    layout = {"planarconfig": "separate" if is_planar else "contig", "compression": compression, "tile": tile}
    stored = np.moveaxis(values, -1, 0) if is_planar else values
    assert_shows(read_image(tiff(stored, photometric=photometric, byteorder=byteorder, **layout)), PIXELS)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [("u2", 65535, "65535"), ("i2", -9999, "-9999"), ("f4", np.nan, ""), ("f4", -3.4028235e38, "-3.40282e+38")],
)
def test_a_border_without_data_does_not_set_the_range(dtype, value, text, bands):
    expected = PIXELS if bands == 3 else GREY[..., None]
    bordered = np.pad(expected.astype(dtype), ((9, 9), (9, 9), (0, 0)), constant_values=value).squeeze()
    pixels = read_image(tiff(bordered, extratags=[(42113, "s", 0, text)] * bool(text)))
    assert_shows(pixels[9:-9, 9:-9], expected.squeeze())
    assert expected.min() < pixels[0, 0].mean() < expected.max()


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (0.02, 0), (0.1, -40), (1e4, 0), (1e-3, 1e7)])
def test_measurements_in_any_range_are_spread_from_black_to_white(scale, offset):
    expected = (GREY - GREY.min()) * (255 / np.ptp(GREY))
    assert_shows(read_image(tiff(GREY * float(scale) + offset)), expected)


@pytest.mark.parametrize("bands", [2, 4, 6])
def test_objects_show_in_whichever_of_several_grey_bands_they_are(bands, tmp_path):
    stack = np.full((*GREY.shape, bands), 100, np.uint16)
    stack[..., -1] = GREY.astype(np.uint16) * 16
    extra = {"photometric": "minisblack", "planarconfig": "contig", "extrasamples": [0] * (bands - 1)}
    (path := tmp_path / "a.tif").write_bytes(tiff(stack, **extra))
    shown = read_image(path)[..., 0]
    assert np.corrcoef(shown.ravel(), GREY.ravel())[0, 1] > 0.999 and np.ptp(shown) > 60
    assert headers.upright_sizes([path]) == [(96, 64)]


def spots(side=120):
    is_spot = np.zeros((side, side), bool)
    is_spot[10:20, 10:20] = is_spot[50:60, 30:40] = is_spot[80:90, 90:100] = True
    return is_spot


def assert_stand_out(pixels, is_spot):
    inside, outside = pixels[is_spot].mean(axis=-1), pixels[~is_spot].mean(axis=-1)
    assert abs(inside.mean() - outside.mean()) > max(60, 5 * outside.std())


def test_objects_on_a_ground_without_data_stay_visible():
    colours = np.where(spots()[..., None], (200, 40, 40), 0).astype(np.uint8)
    assert_stand_out(read_image(tiff(colours, extratags=[(42113, "s", 0, "0")])), spots())
    assert_stand_out(read_image(tiff(np.where(spots(), 17.5, np.nan))), spots())


@pytest.mark.parametrize(("ground", "noise", "spot", "dtype"), [(0.02, 0.002, 0.9, "f4"), (500, 5, 9000, "u2")])
def test_a_few_small_objects_are_not_lost_in_stretched_noise(ground, noise, spot, dtype):
    values = np.where(spots(700), spot, np.random.default_rng(0).normal(ground, noise, (700, 700)))
    assert_stand_out(read_image(tiff(values.astype(dtype))), spots(700))


def test_bands_neither_cancel_nor_drown_each_other():
    noisy = np.random.default_rng(0).normal(30000, 600, spots().shape)
    for bands in ([np.where(spots(), 900, 100), noisy], [np.where(spots(), 900, 100), np.where(spots(), 100, 900)]):
        stack = np.stack(bands).astype(np.uint16)
        assert_stand_out(read_image(tiff(stack, photometric="minisblack", planarconfig="separate")), spots())


def test_a_mask_or_one_bands_gap_does_not_set_the_range():
    bordered = np.pad(GREY.astype(np.uint16), 9, constant_values=65535)
    mask = bordered < 65535, {"subfiletype": 4, "photometric": 4}
    assert_shows(read_image(tiff(bordered, mask))[9:-9, 9:-9], GREY)
    gapped = PIXELS.astype(np.float32)
    gapped[:4, :, 1] = -9999
    shown = read_image(tiff(gapped, photometric="rgb", extratags=[(42113, "s", 0, "-9999")]))
    np.testing.assert_array_equal(shown[4:], PIXELS[4:])


def test_a_palette_of_16_bits_and_a_jpeg_after_its_preview():
    colours = np.tile(np.arange(2**16, dtype=np.uint16), (3, 1))
    assert_shows(read_image(tiff(GREY.astype(np.uint16) * 257, photometric="palette", colormap=colours)), GREY)
    preview, jpeg = (PIXELS[::8, ::8], {"subfiletype": 1}), {"compression": "jpeg", "compressionargs": {"level": 98}}
    assert np.abs(read_image(tiff(preview, (PIXELS, jpeg))) - PIXELS.astype(float)).mean() < 5


def test_white_may_be_zero_and_a_pixel_a_bit():
    assert_shows(read_image(tiff(255 - GREY, photometric="miniswhite")), GREY)
    assert_shows(read_image(tiff(GREY > 120, photometric="minisblack")), (GREY > 120) * 255)


def test_a_preview_a_mask_and_a_pyramid_are_no_further_pages():
    preview, mask = (PIXELS[::8, ::8], {"subfiletype": 1}), (GREY >= 0, {"subfiletype": 4, "photometric": 4})
    assert_shows(read_image(tiff(preview, PIXELS, mask, PIXELS[::2, ::2])), PIXELS)


def test_channels_as_pages_are_refused():
    tifffile.imwrite(imagej := io.BytesIO(), np.stack([0 * GREY, GREY]), imagej=True, truncate=True)
    for content in (tiff(0 * GREY, GREY), tiff(GREY, GREY[:20]), imagej.getvalue()):
        with pytest.raises(ImageError, match=r"several pages.*Which is to be counted"):
            read_image(content)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.NEF", tiff(PIXELS), "RAW"),
        ("a.tif", tiff(PIXELS, extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "RAW"),
        ("a", tiff((PIXELS[::8, ::8], {"subifds": 1}), (GREY, {"photometric": 32803})), "RAW"),
        ("a.jpg", b"\0\0\0\x18ftypcrx " + bytes(40), "RAW"),
        ("a.MOV", b"anything", "a video"),
        ("a.jpg", b"\0\0\0\x18ftypmp42" + bytes(40), "a video"),
    ],
    ids=range(6),
)
def test_a_raw_file_or_a_video_is_named_as_one(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    for source in (path, content):
        with pytest.raises(ImageError, match=f"{name}: .*{cause}"):
            read_image(source, name)


def test_a_file_servers_thumbnails_and_bin_are_left_out_and_a_video_is_named(tmp_path, caplog):
    for name in ("a.jpg", "@eaDir/a.jpg/THUMB_M.jpg", "#recycle/b.jpg", "x/$RECYCLE.BIN/c.jpg", "@home/d.jpg", "e.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1)).save(tmp_path / name, "JPEG")
    assert list_images(tmp_path) == [tmp_path / "@home/d.jpg", tmp_path / "a.jpg"] and "1 video (e.mp4)" in caplog.text
