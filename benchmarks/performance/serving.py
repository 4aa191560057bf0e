"""Measures an export through the C++ loader that TF Serving uses, in a process that never imports tfcount.

From the root of the repository, on an idle Linux machine. ANSWERS is the `--output` of `tfcount count` or `tfcount
caption` for the same model, and IMAGES the folder that its images' names are relative to:

python -m benchmarks.performance.serving agreement|speed|threads SAVED_MODEL ANSWERS.jsonl IMAGES
"""

import concurrent.futures
import io
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tests.support.session_loader import Session

Row = dict[str, Any]

REQUESTS, THREADS = 200, 8
QUESTIONS = ("people", "cars", "dogs", "chairs")


def ask(session: Session, rows: list[Row]) -> dict[str, np.ndarray]:
    names = ("image_bytes", "question") if "question" in rows[0] else ("image_bytes",)
    return session.run("serving_default", {name: np.array([row[name] for row in rows], object) for name in names})


def memory(kind: str = "VmRSS") -> str:
    return f"{int(re.findall(rf'{kind}:(.*)kB', Path('/proc/self/status').read_text())[0]) / 2**20:.2f} GiB"


def agreement(session: Session, rows: list[Row]) -> None:
    """In batches of 8, against Python's answers for one image at a time."""
    same, gaps = 0, [0.0]
    for start in range(0, len(rows), 8):
        outputs = ask(session, rows[start : start + 8])
        for index, row in enumerate(rows[start : start + 8]):
            if "question" in row:
                is_same, boxes = outputs["count"][index] == row.get("count", -1), row.get("boxes", [])
            else:
                is_same = outputs["caption"][index].decode() == row["caption"]
                boxes = [word["box"] for word in row["words"]]
            same += is_same
            if is_same and boxes:
                gaps.append(np.abs(outputs["boxes"][index, : len(boxes)] - boxes).max())
    print(f"The same answer for {same} of {len(rows)}. Their boxes differ by at most {max(gaps):.2f} pixels.")


def speed(session: Session, rows: list[Row]) -> None:
    for size, repeats in ((1, 30), (8, 3)):
        seconds = []
        for repeat in range(1 + repeats):
            start = time.perf_counter()
            ask(session, [rows[(repeat * size + offset) % len(rows)] for offset in range(size)])
            seconds.append(time.perf_counter() - start)
        median, p95 = np.percentile(seconds[1:], [50, 95])
        print(f"Batch {size}: first {seconds[0]:.2f} s, median {median:.3f} s, p95 {p95:.3f} s, peak {memory('VmHWM')}")
    if "question" in rows[0]:
        tiled(session, rows[0])


def tiled(session: Session, row: Row) -> None:
    """A panorama is always cut into tiles, which further questions share."""
    image = Image.open(io.BytesIO(row["image_bytes"])).resize((3000, 600))
    image.save(content := io.BytesIO(), "JPEG")
    for number in (1, 1, 4):
        start = time.perf_counter()
        ask(session, [{"image_bytes": content.getvalue(), "question": own} for own in QUESTIONS[:number]])
        print(f"A panorama, with {number} of the questions: {time.perf_counter() - start:.2f} s")


def threads(session: Session, rows: list[Row]) -> None:
    def answer(number: int) -> dict[str, Any]:
        return {name: values.tolist() for name, values in ask(session, [rows[number % len(rows)]]).items()}

    expected, differing = list(map(answer, range(len(rows)))), 0
    with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
        for number, outputs in enumerate(pool.map(answer, range(REQUESTS))):
            differing += outputs != expected[number % len(rows)]
            if (number + 1) % 100 == 0:
                print(f"{number + 1} requests: {differing} differ from one thread's answer. Memory: {memory()}")


def main(measure: str, saved_model: str, answers: str, images: str) -> None:
    rows = [json.loads(line) for line in Path(answers).read_text(encoding="utf-8").splitlines()]
    rows = [row | {"image_bytes": Path(images, row["image"]).read_bytes()} for row in rows]
    size, start = sum(file.stat().st_size for file in Path(saved_model).rglob("*")), time.perf_counter()
    session = Session(saved_model)
    print(f"{size / 1e6:.0f} MB, loaded in {time.perf_counter() - start:.1f} s")
    {"agreement": agreement, "speed": speed, "threads": threads}[measure](session, rows)
    assert "tfcount" not in sys.modules


if __name__ == "__main__":
    main(*sys.argv[1:])
