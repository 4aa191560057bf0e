"""The real checkpoints against `transformers`. benchmarks/accuracy/captioner_parity.py compares whole outputs."""

import numpy as np
import pytest

from tests.conftest import fetch_or_skip
from tfcount import configuration
from tfcount.captioning import image_encoder

# The checkpoint's own size, and the first four features of patch 100, and of the image code
EXPECTED = {
    "google/siglip-base-patch16-224": (224, [-0.5758, 0.6614, -1.1319, -0.1889], [0.2397, 0.4449, -0.1444, 0.3799]),
    "facebook/dinov2-small": (518, [0.2369, 0.4682, -2.6795, -0.7419], [-0.8731, -0.3892, -1.7669, -3.9467]),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_features_of_a_pattern(name):
    size, *expected = EXPECTED[name]
    config = configuration.load("captioner", {"backbone": name, "map_cells": 0, "colour_weight": 0, "image_size": size})
    y, x = np.mgrid[:size, :size]
    fetch_or_skip(config, image_encoder.FILES)
    pixels = np.stack([x % 256, y % 256, 255 * ((x - 120) ** 2 + (y - 120) ** 2 < 50**2)], axis=-1)
    outputs = image_encoder.ImageEncoder(config)(pixels[None])
    patches = np.reshape(outputs["feature_map"], (-1, outputs["feature_map"].shape[-1]))
    np.testing.assert_allclose([patches[100, :4], outputs["image_code"][0, :4]], expected, atol=5e-3)
