"""`owlvit_threshold`'s model as a careful user would run it: in bfloat16 or in OpenVINO, and on slices.

python -m benchmarks.performance.speed.other_peers (float32 | bfloat16 | openvino)
"""

import io
import itertools
import sys
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_area, box_convert, nms
from transformers import AutoTokenizer, OwlViTForObjectDetection

from benchmarks.performance.speed import sides
from benchmarks.performance.speed.owlvit_threshold import MEAN, MODEL, NMS_IOU, STD, THRESHOLD, subject

SIZE, TOKENS = 768, 16
OVERLAP, SAME_OBJECT = 0.2, 0.5  # SAHI's defaults (Akyon et al. 2022). The second is a share of the smaller box.
THRESHOLDS = (THRESHOLD, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.3)


class Detect(torch.nn.Module):
    def __init__(self, model: OwlViTForObjectDetection) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor, query: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        grid, _ = self.model.image_embedder(pixel_values=pixels.to(self.model.dtype))
        features = grid.flatten(1, 2)
        logits = self.model.class_predictor(features, query[None])[0]
        return self.model.box_predictor(features, grid)[0].float(), logits[0, :, 0].float().sigmoid()


def in_openvino(module: torch.nn.Module, *example: torch.Tensor) -> Callable[..., list[torch.Tensor]]:
    """It takes bfloat16 by itself where the processor has it."""
    import openvino

    torch.onnx.export(module, example, file := io.BytesIO(), dynamo=False)
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(file.getvalue()), "CPU")
    return lambda *inputs: [torch.from_numpy(own) for own in compiled([own.numpy() for own in inputs]).to_tuple()]


def slices(width: int, height: int) -> list[tuple[int, int, int, int]]:
    step = round(SIZE * (1 - OVERLAP))
    starts = ([*range(0, side - SIZE, step), max(side - SIZE, 0)] for side in (width, height))
    return [(x, y, min(x + SIZE, width), min(y + SIZE, height)) for x, y in itertools.product(*starts)]


def merged(boxes: torch.Tensor, scores: torch.Tensor) -> list[float]:
    """Returns the scores of the boxes that lie mostly within no better one."""
    order = scores.argsort(descending=True)
    boxes, scores, kept = boxes[order], scores[order], []
    while len(boxes):
        kept.append(float(scores[0]))
        shared = (boxes[:, 2:].minimum(boxes[0, 2:]) - boxes[:, :2].maximum(boxes[0, :2])).clamp(0).prod(1)
        is_other = shared < SAME_OBJECT * box_area(boxes).minimum(box_area(boxes[:1]))
        boxes, scores = boxes[is_other], scores[is_other]
    return kept


def main(runtime: str) -> None:
    torch.set_grad_enabled(False)
    dtype = torch.bfloat16 if runtime == "bfloat16" else torch.float32
    model = OwlViTForObjectDetection.from_pretrained(MODEL, dtype=dtype).eval()
    tokenizer, detect = AutoTokenizer.from_pretrained(MODEL), Detect(model).eval()
    if runtime == "openvino":
        detect = in_openvino(detect, torch.zeros(1, 3, SIZE, SIZE), torch.ones(1, model.config.projection_dim))

    def encode(question: str) -> torch.Tensor:
        text = tokenizer(f"a photo of a {subject(question)}", truncation=True, max_length=TOKENS, return_tensors="pt")
        return model.owlvit.text_projection(model.owlvit.text_model(**text).pooler_output)

    def find(view: Image.Image, query: torch.Tensor, threshold: float) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = (np.asarray(view.resize((SIZE, SIZE), Image.BICUBIC), "f") / 255 - MEAN) / STD
        boxes, scores = detect(torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous(), query)
        boxes, scores = box_convert(boxes[scores > threshold], "cxcywh", "xyxy"), scores[scores > threshold]
        kept = nms(boxes, scores, NMS_IOU)
        return boxes[kept], scores[kept]

    def count(image: str, question: str) -> int:
        return len(find(Image.open(image).convert("RGB"), encode(question), THRESHOLD)[0])

    def count_in_slices(image: str, question: str) -> list[int]:
        """Returns a count for each of `THRESHOLDS`. A box around a whole group would swallow its members."""
        photograph, query, found = Image.open(image).convert("RGB"), encode(question), []
        for x0, y0, x1, y1 in slices(*photograph.size):
            boxes, scores = find(photograph.crop((x0, y0, x1, y1)), query, min(THRESHOLDS))
            is_one = box_area(boxes) < 0.25
            boxes = boxes * torch.tensor([x1 - x0, y1 - y0] * 2) + torch.tensor([x0, y0] * 2)
            found.append((boxes[is_one], scores[is_one]))
        kept = merged(*map(torch.cat, zip(*found, strict=True)))
        return [sum(score > threshold for score in kept) for threshold in THRESHOLDS]

    sides.serve({"count": count, "count_in_slices": count_in_slices})


if __name__ == "__main__":
    main(*sys.argv[1:])
