"""Measures how time and peak memory grow from a job to ten times that job. Run it on an idle Linux machine:

    python -m benchmarks.performance.scale

It runs the real commands on generated data. Jobs of many photographs have a tiny backbone, so that anything that grows
with the data stands out. Those of one photograph have the shipped counter.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.performance.speed.sides import run
from tests.support import discs, tiny_owlvit

# Images and questions
JOBS = ((256, 670), (2560, 6705))
BATCH_SIZE = 32
# Of one photograph: its rows of discs, each of twice as many, and its width
OBJECTS, PIXELS = ((10, 3000), (32, 3000)), ((10, 4800), (10, 15180))


def write_job(folder: Path, images: int, questions: int, backbone: Path) -> dict[str, list[str]]:
    """Writes the photographs and the questions, and returns the commands."""
    (photographs := folder / "photographs").mkdir(parents=True)
    random, table = np.random.default_rng(0), folder / "questions.jsonl"
    for image in range(images):
        Image.fromarray(random.integers(256, size=(256, 256, 3), dtype=np.uint8)).save(photographs / f"{image}.jpg")
    rows = (
        {"image": f"{i % images}.jpg", "question": f"How many dogs in w{i}?", "count": i % 7} for i in range(questions)
    )
    table.write_text("\n".join(sorted(map(json.dumps, rows))))

    settings = {"backbone": backbone, "image_size": tiny_owlvit.IMAGE_SIZE, "batch_size": BATCH_SIZE}
    settings |= {"max_steps": questions // BATCH_SIZE, "checkpoint_steps": 10**6}
    config = ["--config=counter", *(f"--config.{key}={value}" for key, value in settings.items())]
    inputs, records, workdir = [f"--questions={table}", f"--images={photographs}"], folder / "records", folder / "run"
    return {
        "`prepare`": ["prepare", "questions", *inputs, f"--output={records}", *config],
        "`train`, one epoch": ["train", f"--train={records}", f"--workdir={workdir}", *config],
        "`count --questions`": ["count", *inputs, f"--model={workdir}"],
        "`evaluate`": ["evaluate", f"--data={records}", f"--model={workdir}"],
    }


def write_photograph(folder: Path, rows: int, width: int, ending: str) -> list[str]:
    """Returns the command that counts its discs from an example, and draws them."""
    image, boxes = discs.picture({"red": 2 * rows**2}, 0, (2 * rows, rows), width // (2 * rows))
    image.save(file := folder / f"{rows}-{width}.{ending}")
    example = ",".join(map(str, boxes["red"][0]))
    return ["count", str(file), f"--example={example}", f"--draw={folder / 'drawing.jpg'}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        backbone = tiny_owlvit.write(Path(folder))
        jobs = [write_job(Path(folder, str(images)), images, questions, backbone) for images, questions in JOBS]
        for work, sizes, ending in (
            ("`count`, 200 objects", OBJECTS, "jpg"),
            ("`count`, a JPEG of 11.5 megapixels", PIXELS, "jpg"),
            ("The same as a PNG", PIXELS, "png"),
        ):
            for job, size in zip(jobs, sizes, strict=True):
                job[work] = write_photograph(Path(folder), *size, ending)
        print("| Command | Time | At ten times | Peak memory | At ten times |\n" + "|---" * 5 + "|")
        for work in jobs[0]:
            seconds, gib = np.transpose([run(sys.executable, "-m", "tfcount", *job[work]) for job in jobs])
            times = f"{seconds[0]:.0f} s | {seconds[1]:.0f} s"
            print(f"| {work} | {times} | {gib[0]:.2f} GiB | {round(100 * (gib[1] / gib[0] - 1)):+d}% |", flush=True)


if __name__ == "__main__":
    main()
