import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageCms

from tests.support.feeds import runs_python
from tfcount.captioning import record_pixels
from tfcount.captioning.augment import Views
from tfcount.images.decode import read_image
from tfcount.images.resize import resize
from tfcount.records.record_folder import HEADER_BYTES, Location

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IN_GRAPH = [("JPEG", "L"), ("PNG", "RGB", None), ("PNG", "L", None), *(("JPEG", "RGB", own) for own in range(1, 9))]


def encoded(kind, mode="RGB", orientation=1):
    file, exif = io.BytesIO(), Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((54, 36)).convert(mode).save(
        file, kind, exif=exif if orientation else b"", icc_profile=SRGB
    )
    return file.getvalue()


@pytest.mark.parametrize("others", [[], [("PNG", "RGB", 6), ("PNG", "LA", None), ("JPEG", "CMYK"), ("WEBP",)]])
def test_a_batch_has_the_pixels_that_a_caption_would_be_written_from(tmp_path, others):
    files, locations, offset = [encoded(*own) for own in [*IN_GRAPH, *others]], [], HEADER_BYTES
    with tf.io.TFRecordWriter(str(tmp_path / "shard")) as writer:
        for file in files:
            (example := tf.train.Example()).features.feature["encoded"].bytes_list.value.append(file)
            writer.write(record := example.SerializeToString())
            locations.append(Location(tmp_path / "shard", offset, len(record)))
            offset += len(record) + 16
    source = record_pixels.RecordPixels(locations, list(map(record_pixels.graph_orientation, files)), 16)
    mirrored = Views.of(np.zeros((len(files), 5)), flip=True, crop=0.0)
    batches = tf.data.Dataset.from_tensors(tf.range(len(files))[::-1]).map(lambda rows: source.read(rows, mirrored))
    expected = [resize(read_image(file)[:, ::-1], 16) for file in files[::-1]]
    np.testing.assert_allclose(next(iter(batches)), np.int32(expected), atol=1)
    assert runs_python(batches) == bool(others)
