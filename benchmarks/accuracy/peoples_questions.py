"""Scores counters and SmolVLM on the same questions, each beside the first with a paired 95% interval.

    python -m benchmarks.accuracy.peoples_questions IMAGES QUESTIONS.jsonl MODEL... [--every=1]

A MODEL is a counter's name or folder, perhaps with a precision as in `counter@int8`, or `smolvlm`, which needs
`torch` and `transformers`. SmolVLM sees a photograph whole at 512 px, and decodes greedily.
"""

import argparse
import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

import tfcount
from tfcount.formats import counts
from tfcount.images.decode import read_image
from tfcount.measures import statistics
from tfcount.text import subject

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
NO_ANSWER = -1


class Reply(NamedTuple):
    number: int
    low: float = np.nan
    high: float = np.nan
    confidence: float = np.nan


def counter(name: str) -> Callable[[Path, str], Reply]:
    model, _, precision = name.partition("@")
    loaded = tfcount.load(model, precision=precision or "float32")

    def ask(image: Path, question: str) -> Reply:
        try:
            result = loaded.count(image, question)
        except tfcount.QuestionError:
            return Reply(NO_ANSWER)
        return Reply(result.count, result.low, result.high, result.confidence)

    return ask


def smolvlm() -> Callable[[Path, str], Reply]:
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)

    def ask(image: Path, question: str) -> Reply:
        content = [{"type": "image"}, {"type": "text", "text": f"{question}\nGive a very brief answer."}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=prompt, images=[Image.fromarray(read_image(image))], return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=10, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        words = re.findall(r"\w+", processor.decode(tokens, skip_special_tokens=True).lower())
        numbers = (0 if word in ("no", "none") else counts.in_cell(word) for word in words)
        return Reply(next((number for number in numbers if number is not None), NO_ANSWER))

    return ask


def figures(replies: np.ndarray, first: np.ndarray, rows: list[dict]) -> list[str]:
    (found, low, high, _), true = replies.T, np.array([row["count"] for row in rows])
    is_right, is_qualified = 100.0 * (found == true), subject.are_qualified([row["question"] for row in rows])
    gain = statistics.paired_difference(is_right, 100.0 * (first[:, 0] == true), [row["image"] for row in rows])
    has_range = np.isfinite(low).any()
    return [
        f"{is_right.mean():.1f}%",
        "{:+.1f} ({:+.1f} to {:+.1f})".format(gain["mean"], *gain["interval"] or (0, 0)),
        f"{is_right[is_qualified].mean():.1f}% of {sum(is_qualified)}",
        f"{np.sqrt(np.mean(np.square(np.maximum(found, 0) - true))):.2f}",
        str(np.sum((found == 0) & (true > 0))),
        f"{np.mean((low <= true) & (true <= high)):.1%}; {np.nanmedian(high - low):.0f}" if has_range else "",
        f"{np.mean(found == first[:, 0]):.1%}",
        str(np.sum(found == NO_ANSWER)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, options in {"images": {}, "table": {}, "models": {"nargs": "+"}}.items():
        parser.add_argument(name, **options)
    parser.add_argument("--every", type=int, default=1)
    given = parser.parse_args()
    logging.getLogger("tfcount").setLevel("ERROR")
    rows = [json.loads(line) for line in Path(given.table).read_text().splitlines()[:: given.every]]
    print(
        f"| On {len(rows)} | Exact | Gain | Qualified | RMSE | False zeros | Range: holds; width | Same | No answer |"
    )
    replies = []
    for name in given.models:
        ask = smolvlm() if name == "smolvlm" else counter(name)
        replies.append(np.array([ask(Path(given.images, row["image"]), row["question"]) for row in tqdm(rows)], float))
        print(f"| {name} | {' | '.join(figures(replies[-1], replies[0], rows))} |", flush=True)


if __name__ == "__main__":
    main()
