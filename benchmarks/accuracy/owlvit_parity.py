"""Compares tfcount's OWL-ViT with the one in `transformers`. Needs `pip install torch transformers`.

    python -m benchmarks.accuracy.owlvit_parity IMAGE_DIR QUESTIONS.jsonl[.gz]

Exits with 1 if a box or a logit differs by more than 1e-3, or any token id differs.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.image_transforms import center_to_corners_format

from tfcount import configuration
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.images.decode import read_image
from tfcount.images.listing import list_images
from tfcount.images.resize import resize
from tfcount.text.clip_tokenizer import ClipTokenizer

TOLERANCE = 1e-3
PHOTOGRAPHS = 12
PROMPTS = ["a photo of a person", "dog", "a group of red double-decker buses", "a photo of a slice of pizza"]
CONFIG = configuration.load("counter")
SOURCE = {"pretrained_model_name_or_path": CONFIG.backbone, "revision": CONFIG.backbone_revision}


def reference_model(size: int) -> transformers.OwlViTForObjectDetection:
    """For a smaller input, it keeps the top left corner of its position embeddings and box priors, as ours does."""
    model = transformers.OwlViTForObjectDetection.from_pretrained(**SOURCE).eval()
    shape, embeddings = model.config.vision_config, model.owlvit.vision_model.embeddings
    full, grid = shape.image_size // shape.patch_size, size // shape.patch_size
    kept = torch.arange(full**2).reshape(full, full)[:grid, :grid].flatten()
    embeddings.position_ids = torch.cat([torch.tensor([0]), kept + 1])[None]
    model.box_bias = model.box_bias[kept]
    model.num_patches_height = model.num_patches_width = grid
    return model


def largest_differences(checkpoint: Checkpoint, photographs: list[Path], size: int) -> tuple[float, float]:
    reference, tokens = reference_model(size), transformers.AutoTokenizer.from_pretrained(**SOURCE)
    text = tokens(PROMPTS, padding="max_length", max_length=16, return_tensors="pt")
    mean, std = np.array([transformers.utils.constants.OPENAI_CLIP_MEAN, transformers.utils.constants.OPENAI_CLIP_STD])
    tower, box_head = owlvit.ImageTower(checkpoint, size), owlvit.BoxHead(checkpoint, size)
    class_head, queries = owlvit.ClassHead(checkpoint), owlvit.TextTower(checkpoint)(text["input_ids"].numpy())
    boxes, logits = [], []
    for photograph in photographs:
        pixels = resize(read_image(photograph), size).numpy()[None]
        with torch.no_grad():
            normalised = torch.tensor((pixels / 255 - mean) / std, dtype=torch.float32).permute(0, 3, 1, 2)
            expected = reference(pixel_values=normalised, **text)
        corners = (
            center_to_corners_format(expected.pred_boxes).numpy() * reference.config.vision_config.image_size / size
        )
        features = tower(pixels)
        boxes.append(np.abs(box_head(features) - corners).max())
        logits.append(np.abs(owlvit.class_logits(class_head(features), queries[None]) - expected.logits.numpy()).max())
    return max(boxes), max(logits)


def differing_tokenisations(checkpoint: Checkpoint, questions: list[str]) -> int:
    tokens = transformers.AutoTokenizer.from_pretrained(**SOURCE)
    expected = tokens(questions, padding="max_length", truncation=True, max_length=77, return_tensors="np").input_ids
    return int((ClipTokenizer(checkpoint.folder, 77)(questions).numpy() != expected).any(axis=1).sum())


def main(image_dir: str, questions_file: str) -> int:
    checkpoint = Checkpoint(hub.fetch(CONFIG.backbone, CONFIG.backbone_revision, owlvit.FILES))
    with (gzip.open if questions_file.endswith(".gz") else open)(questions_file, "rt", encoding="utf-8") as file:
        questions = [json.loads(line)["question"] for line in file]
    failures = differing_tokenisations(checkpoint, questions)
    print(f"Token ids differ on {failures} of {len(questions)} questions.")
    photographs = list_images(Path(image_dir))[:PHOTOGRAPHS]
    for size in sorted({checkpoint.config["vision_config"]["image_size"], CONFIG.image_size}):
        boxes, logits = largest_differences(checkpoint, photographs, size)
        print(f"{size} px, {len(photographs)} photographs: boxes differ by up to {boxes:.1e}, logits by {logits:.1e}.")
        failures += not max(boxes, logits) <= TOLERANCE
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
