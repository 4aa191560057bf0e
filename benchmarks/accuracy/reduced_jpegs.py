"""Compares the shipped counter's answers for large JPEGs, which are decoded smaller, with those for all their pixels.

    python -m benchmarks.accuracy.reduced_jpegs IMAGES TABLE.jsonl [--enlarge=FACTOR]

A row has `image`, `count`, and a `question` or `examples`. `--enlarge` makes large JPEGs of small photographs.
"""

import argparse
import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

import tfcount
from tfcount.images.decode import read_image


def enlarged(file: Path, factor: int) -> bytes:
    image = Image.fromarray(read_image(file))
    image.resize((factor * image.width, factor * image.height)).save(content := io.BytesIO(), "JPEG", quality=90)
    return content.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, options in {"images": {"type": Path}, "table": {"type": Path}, "--enlarge": {"type": int}}.items():
        parser.add_argument(name, **options)
    given, counter, rows = parser.parse_args(), tfcount.load("counter", precision="float32"), []
    for row in map(json.loads, given.table.read_text().splitlines()):
        file = given.images / row["image"]
        jpeg = enlarged(file, given.enlarge) if given.enlarge else file
        results = (
            counter.count(own, row.get("question"), examples=row.get("examples")) for own in (jpeg, read_image(jpeg))
        )
        rows.append([row["count"], *(result.count for result in results)])
    true, reduced, whole = np.transpose(rows)
    print(f"The same count for {np.sum(reduced == whole)} of {len(rows)}.")
    for name, counts in (("Reduced", reduced), ("All pixels", whole)):
        error = np.mean(np.abs(counts - true) / np.maximum(true, 1))
        print(f"{name}: {np.mean(counts == true):.1%} exact, and a mean error of {error:.1%}")


if __name__ == "__main__":
    main()
