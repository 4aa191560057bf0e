"""Compares the captioners' SigLIP and DINOv2 with those in `transformers`. Needs `pip install torch transformers`.

    python -m benchmarks.accuracy.captioner_parity IMAGE_DIR

Exits with 1 if, at a checkpoint's own size, a feature differs by more than 1e-3 of the largest.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from tfcount import configuration
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.images.decode import read_image
from tfcount.images.listing import list_images
from tfcount.images.resize import resize

TOLERANCE = 1e-3
PHOTOGRAPHS = 8
SIGLIP, DINOV2 = "google/siglip-base-patch16-224", "facebook/dinov2-small"
# Each backbone's reference, the mean and deviation of its pixels, and how many tokens come before the patches
REFERENCES = {
    SIGLIP: (transformers.SiglipVisionModel, 0.5, 0.5, 0),
    DINOV2: (transformers.Dinov2Model, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 1),
}
# At any size but its own, DINOv2's position embeddings are resized, which KerasHub does in another way than PyTorch.
CASES = ((SIGLIP, 224, True), (DINOV2, 518, True), (DINOV2, 224, False))


def largest_difference(name: str, size: int, photographs: list[Path]) -> float:
    config = configuration.load("captioner", {"backbone": name, "map_cells": 0, "colour_weight": 0, "image_size": size})
    kind, mean, std, skipped = REFERENCES[name]
    pixels = np.stack([resize(read_image(photograph), config.image_size) for photograph in photographs])
    with torch.no_grad():
        normalised = torch.tensor((pixels / 255 - mean) / std, dtype=torch.float32).permute(0, 3, 1, 2)
        theirs = kind.from_pretrained(config.backbone, revision=config.backbone_revision).eval()(normalised)
    ours = ImageEncoder(config)(pixels)
    pairs = ((ours["feature_map"], theirs.last_hidden_state[:, skipped:]), (ours["image_code"], theirs.pooler_output))
    return max(float(np.abs(np.reshape(a, b.shape) - b.numpy()).max() / b.abs().max()) for a, b in pairs)


def main(image_dir: str) -> int:
    photographs, failures = list_images(Path(image_dir))[:PHOTOGRAPHS], 0
    for name, size, must_agree in CASES:
        difference = largest_difference(name, size, photographs)
        print(f"{name} at {size} px: features differ by up to {difference:.1e} of the largest.")
        failures += must_agree and not difference <= TOLERANCE
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
