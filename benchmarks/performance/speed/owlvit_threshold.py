#!/usr/bin/env python3
"""A yardstick for counting: OWL-ViT in PyTorch, a regular expression for the subject, a score threshold and NMS.

This is what someone writes today to count things in a photograph without training anything. It needs its own
environment (torch, torchvision, transformers, pillow).

    owlvit_threshold.py QUESTIONS.jsonl IMAGE_DIR > answers.jsonl

Each row has the `count` and the `seconds` that the question took, from reading the file to the answer. A question
that follows another on the same image reuses the image's features, and says so in `reused`.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert, nms
from transformers import AutoTokenizer, OwlViTForObjectDetection

MODEL = "google/owlvit-base-patch32"
THRESHOLD, NMS_IOU = 0.15, 0.3  # The best pair on the counter's training questions
MEAN = np.array([0.48145466, 0.4578275, 0.40821073], "f")
STD = np.array([0.26862954, 0.26130258, 0.27577711], "f")
SUBJECT = re.compile(
    r"(?:how many|number of|amount of|count of)\s+(?:of (?:the|these|those)\s+)?(.+?)"
    r"(?:\s+(?:are|is|can|do|does|did|have|has|were|was|will|in|on|at|with|there|that|shown|visible|pictured|appear)\b|\s*\?|$)"
)
IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child", "buses": "bus", "knives": "knife"}


def subject(question):
    match = SUBJECT.search(question.lower())
    words = (match.group(1) if match else question.lower()).split() or ["thing"]
    last = words[-1]
    last = IRREGULAR.get(last) or re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<!s)s$", "", re.sub("ies$", "y", last))
    return " ".join([*words[:-1], last])


def main(questions, folder):
    torch.set_grad_enabled(False)
    model, tokenizer = OwlViTForObjectDetection.from_pretrained(MODEL).eval(), AutoTokenizer.from_pretrained(MODEL)
    current = None
    for row in map(json.loads, open(questions)):
        start, reused = time.perf_counter(), row["image"] == current
        if not reused:
            image = Image.open(Path(folder, row["image"])).convert("RGB").resize((768, 768), Image.BICUBIC)
            pixels = torch.from_numpy((np.asarray(image, "f") / 255 - MEAN) / STD).permute(2, 0, 1)[None]
            grid, _ = model.image_embedder(pixel_values=pixels)
            features = grid.reshape(1, -1, grid.shape[-1])
            boxes, current = box_convert(model.box_predictor(features, grid)[0], "cxcywh", "xyxy"), row["image"]
        text = tokenizer(
            f"a photo of a {subject(row['question'])}", truncation=True, max_length=16, return_tensors="pt"
        )
        query = model.owlvit.text_projection(model.owlvit.text_model(**text).pooler_output)
        scores = model.class_predictor(features, query[None])[0][0, :, 0].sigmoid()
        kept = scores > THRESHOLD
        count = min(len(nms(boxes[kept], scores[kept], NMS_IOU)), 20)
        answer = {"image": row["image"], "question": row["question"], "count": count}
        print(json.dumps({**answer, "seconds": time.perf_counter() - start, "reused": reused}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
