"""Measures what the counting paper's training costs, on generated files as large as HowMany-QA's training split.

Usage: python -m benchmarks.performance.full_size FOLDER [IMAGES]

It runs the real commands with the paper's configs, for a few steps. It needs an idle Linux machine and 18 GB of disk.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

IMAGES, QUESTIONS, DEV_QUESTIONS = 31_932, 83_642, 640
REGIONS, WIDTH, SIDE = 36, 2048, 500
DESCRIPTIONS, WORDS = 50, 20_000  # For every second image, since Visual Genome has fewer than half of COCO's
FIRST_STEP, LAST_STEP = 25, 50
CONFIGS = ("softcount", "irlc")


def write_files(folder: Path, images: int) -> None:
    random = np.random.default_rng(0)
    corners = random.uniform(0, SIDE - 100, (REGIONS, 2))
    arrays = np.hstack([corners, corners + 100]), np.maximum(random.normal(size=(REGIONS, WIDTH)), 0)
    fields = [base64.b64encode(values.astype("<f4").tobytes()).decode() for values in arrays]
    with open(folder / "features.tsv", "w", encoding="ascii") as file:
        for image in range(images):
            print(image, SIDE, SIDE, REGIONS, *fields, sep="\t", file=file)

    def phrase() -> str:
        return " ".join(f"w{word}" for word in random.integers(WORDS, size=5))

    for name, number in (("train", QUESTIONS * images // IMAGES), ("dev", DEV_QUESTIONS)):
        rows = (
            {"image": str(i % images), "question": f"How many dogs in {phrase()}?", "count": i % 7}
            for i in range(number)
        )
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="ascii")
    boxes = [{"x": x, "y": y, "width": 100, "height": 100} for x, y in np.resize(corners, (DESCRIPTIONS, 2)).tolist()]
    described = (
        json.dumps({"id": image, "regions": [{**box, "phrase": phrase()} for box in boxes]})
        for image in range(0, images, 2)
    )
    (folder / "region_descriptions.json").write_text(f"[{','.join(described)}]", encoding="ascii")
    sizes = [{"id": image, "coco_id": image, "width": SIDE, "height": SIDE} for image in range(images)]
    (folder / "image_data.json").write_text(json.dumps(sizes), encoding="ascii")


def run(folder: Path, *arguments: str) -> str:
    """Runs a command, and says how long it took and how much memory."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "tfcount", *arguments], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tfcount {' '.join(arguments)} failed.")
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.1f} GiB of memory"


def gigabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.rglob('*')) / 1e9:.2f} GB on disk"


def seconds_per_step(workdir: Path) -> float:
    events = EventAccumulator(str(workdir / "tensorboard")).Reload()
    times = {event.step: event.wall_time for event in events.Tensors("train/loss")}
    return (times[LAST_STEP] - times[FIRST_STEP]) / (LAST_STEP - FIRST_STEP)


def main(path: str, images: str = str(IMAGES)) -> None:
    (folder := Path(path)).mkdir(parents=True)
    write_files(folder, int(images))
    prepare = "prepare", "questions", "--config=howmany_irlc"
    descriptions = "--region_descriptions=region_descriptions.json"
    cost = run(folder, *prepare, "--questions=train.jsonl", "--features=features.tsv", descriptions, "--output=train")
    print(f"prepare: {cost}, {gigabytes(folder / 'train')}", flush=True)
    run(folder, *prepare, "--questions=dev.jsonl", "--features=train", "--output=dev")
    for name in CONFIGS:
        flags = f"--config=howmany_{name}", f"--workdir={name}", f"--config.max_steps={LAST_STEP}"
        cost = run(folder, "train", "--train=train", "--dev=dev", *flags)
        print(
            f"{name}: {seconds_per_step(folder / name):.3f} s per step; {cost}, {gigabytes(folder / name)}", flush=True
        )
    print(f"evaluate, {DEV_QUESTIONS} questions:", run(folder, "evaluate", f"--model={CONFIGS[-1]}", "--data=dev"))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
