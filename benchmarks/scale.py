"""Measures how time and peak memory grow from a job to ten times that job. Run it on an idle Linux machine:

    python -m benchmarks.scale

It runs the real commands on generated data, with small models, so that anything that grows with the data stands out.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import full_size
from benchmarks.speed.sides import run
from tests import tiny_owlvit

IMAGES = (256, 2560)
BATCH_SIZE = 32


def commands(folder: Path, kind: str, backbone: Path) -> dict[str, list[str]]:
    questions, photographs, records, workdir = (
        folder / n for n in ("sorted.jsonl", "photographs", kind, f"{kind}_run")
    )
    settings = {"batch_size": BATCH_SIZE, "max_steps": len(questions.read_text().splitlines()) // BATCH_SIZE}
    if kind == "counter":
        settings |= {"backbone": backbone, "image_size": tiny_owlvit.IMAGE_SIZE, "checkpoint_steps": 10**6}
        for_count = [regions := f"--images={photographs}"]
    else:
        settings |= {"embedding_units": 32, "lstm_units": 32, "units": 32}
        regions = f"--features={folder / 'features.tsv'}"
        for_count = [regions, f"--images={photographs}"]
    config = [f"--config={kind}", *(f"--config.{key}={value}" for key, value in settings.items())]
    return {
        "`prepare`": ["prepare", "questions", f"--questions={questions}", regions, f"--output={records}", *config],
        "`train`, one epoch": ["train", f"--train={records}", f"--workdir={workdir}", *config],
        "`count --questions`": ["count", f"--questions={questions}", f"--model={workdir}", *for_count],
        "`evaluate`": ["evaluate", f"--data={records}", f"--model={workdir}"],
    }


def write_files(folder: Path, images: int) -> None:
    (folder / "photographs").mkdir(parents=True)
    full_size.write_files(folder, images)
    random = np.random.default_rng(0)
    for image in range(images):
        Image.fromarray(random.integers(256, size=(256, 256, 3), dtype=np.uint8)).save(
            folder / f"photographs/{image}.jpg"
        )
    rows = (json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines())
    named = sorted(json.dumps({**row, "image": f"{row['image']}.jpg"}) for row in rows)
    (folder / "sorted.jsonl").write_text("\n".join(named))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(images)) for images in IMAGES]
        for folder, images in zip(folders, IMAGES, strict=True):
            write_files(folder, images)
        backbone = tiny_owlvit.write(Path(name))
        print("| Config | Command | Time | At ten times | Peak memory | At ten times |\n" + "|---" * 6 + "|")
        for kind in ("counter", "howmany_irlc_no_grounding"):
            small, large = (commands(folder, kind, backbone) for folder in folders)
            for work in small:
                seconds, gib = np.transpose([run(sys.executable, "-m", "tfcount", *c[work]) for c in (small, large)])
                times = f"{seconds[0]:.0f} s | {seconds[1]:.0f} s"
                print(f"| `{kind}` | {work} | {times} | {gib[0]:.2f} GiB | {gib[1] / gib[0] - 1:+.0%} |", flush=True)


if __name__ == "__main__":
    main()
