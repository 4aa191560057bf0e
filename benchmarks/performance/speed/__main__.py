"""Times tfcount beside PyTorch, for docs/results/speed.md. Run it on an idle Linux machine, from the root:

    python -m benchmarks.performance.speed PHOTOGRAPHS [--parts PART...] [FLAGS]

PHOTOGRAPHS is a folder of at least 100. Without --python, the peers are installed into .venv-pytorch.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.performance.speed import rows
from benchmarks.performance.speed.sides import ROOT, Side
from tfcount.images.listing import list_images

PYTORCH = ("torch==2.14.1", "torchvision==0.29.1", "transformers", "pillow", "onnx")
MATRIX_SIZE = 2048


def install_pytorch() -> Path:
    environment = ROOT / ".venv-pytorch"
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    for packages in (PYTORCH, ("--no-deps", "openvino")):  # That leaves out its telemetry.
        subprocess.run([environment / "bin/pip", "install", "--quiet", *packages], check=True, stdout=sys.stderr)
    return environment / "bin/python"


def processor() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name, family, model = (re.findall(rf"{key}\s*: (.*)", text)[0] for key in ("model name", "cpu family", "model"))
    flags = sorted(set(re.findall(r"\b(?:avx2|avx512f|avx\w*_vnni|avx512_bf16|amx_int8|amx_bf16)\b", text)))
    return f"{os.cpu_count()} cores of {name} (family {family}, model {model}), with {', '.join(flags)}"


def gflops(multiplier: Side) -> float:
    """The rate of a large float32 product. A shared machine's drifts, so it is measured around each part."""
    return 2 * MATRIX_SIZE**3 / 1e9 / np.median([multiplier.ask(do="multiply")["seconds"] for _ in range(7)])


def cells(row: rows.Row, rate: float) -> list[str]:
    turns = np.asarray(row.turns)
    ours, *other = (_quantity(value, row.unit) for value in np.median(turns, axis=0))
    if not other:
        return [row.work, ours, "", "", ""]
    ratio = np.median(turns[:, 0] / turns[:, 1])
    share = f"{row.gflop / np.median(turns[:, 0]) / rate:.0%} of {rate:.0f}" if row.gflop else ""
    return [row.work, ours, *other, f"{ratio:.2f}", share]


def _quantity(value: float, unit: str) -> str:
    return f"{1000 * value:.3g} ms" if unit == "s" and value < 0.2 else f"{float(f'{value:.3g}'):,g} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.performance.speed", usage=__doc__)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--parts", nargs="+", choices=rows.PARTS, default=rows.PARTS)
    parser.add_argument("--python", type=Path, help="a Python that has the peers' packages")
    parser.add_argument(
        "--things", type=Path, help="a .jsonl table of many alike things beside it, with counts and examples"
    )
    arguments = parser.parse_args()
    if len(images := list_images(arguments.photographs.resolve())) < 100:
        parser.error(f"{arguments.photographs} holds {len(images)} photographs, and 100 are needed.")
    python = arguments.python.absolute() if arguments.python else install_pytorch()
    print(processor(), end="\n\n")
    print("| Work | tfcount | Beside it | Ratio | Share of the machine's GFLOP/s |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, Side(python, "multiply", MATRIX_SIZE) as multiplier:
        for part in arguments.parts:
            bench = rows.Bench(python, images, Path(folder), arguments.things and arguments.things.resolve())
            before, found = gflops(multiplier), list(rows.PARTS[part](bench))
            rate = (before + gflops(multiplier)) / 2
            for row in found:
                print(f"| {' | '.join(cells(row, rate))} |", flush=True)


if __name__ == "__main__":
    main()
