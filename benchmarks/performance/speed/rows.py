"""Each comparison, as rows of the table. Both sides get the same work in turn, and a ratio is the median over turns."""

import contextlib
import dataclasses
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.performance.speed import sides
from benchmarks.performance.speed.sides import Side
from tfcount import configuration

TFCOUNT = (sys.executable, "-m", "tfcount")
COMMON = """apples boats chairs cows eggs flags horses hats kites men plates cars pens sheep signs trees dogs cats birds
    windows lights trains wheels doors pillows lamps bears bottles""".split()
RARE = "anvils banjos cellos darts easels flutes gongs harps igloos jugs kilts lutes mops nets oboes quilts".split()
LONG_QUESTION = "How many small red and white striped wooden fishing boats are there on the lake?"
PRECISIONS = ("auto", "float32")
BEFORE_MATCHER, PYTHON_FEED = "5fe8656", "8827233"  # Commits
SAME = 2e-3  # The most that a loss or a gradient's length may differ, relatively


@dataclasses.dataclass(frozen=True)
class Bench:
    """`python` has PyTorch, and `folder` is for scratch files. `things` is the command's flag."""

    python: Path
    images: list[Path]
    folder: Path
    things: Path | None = None


@dataclasses.dataclass(frozen=True)
class Row:
    """`turns` has our value and the other's for each turn. `gflop` is the matrix products' share of our work."""

    work: str
    turns: Sequence[Sequence[float]]
    gflop: float | None = None
    unit: str = "s"


def counting(bench: Bench) -> Iterator[Row]:
    has_bfloat16 = "_bf16" in Path("/proc/cpuinfo").read_text()  # Without it, PyTorch's is slower than its float32.
    with contextlib.ExitStack() as stack:
        peer = stack.enter_context(_peer(bench))
        runtimes = ["openvino", *["bfloat16"] * has_bfloat16]
        others = [stack.enter_context(Side(bench.python, "other_peers", runtime)) for runtime in runtimes]
        default, exact = (stack.enter_context(Side(sys.executable, "our_counting", "counter", p)) for p in PRECISIONS)

        def turn(image: Path, question: str, *further: Side) -> list[float]:
            request = {"image": str(image), "question": question}
            first = [default.ask(do="count", **request), peer.ask(**request)]
            return [reply["seconds"] for reply in (*first, *(side.ask(do="count", **request) for side in further))]

        for image in bench.images[-2:]:
            turn(image, "How many wombats are there?", exact, *others)
        first, common, rare, seen = [], [], [], []
        for number, image in enumerate(bench.images[: len(COMMON) // 2]):
            first.append(turn(image, f"How many {COMMON[-1 - number]} are there?", exact, *others))
            common.append(turn(image, f"How many {COMMON[number]} are there?"))
            rare.append(turn(image, f"How many {RARE[number]} are there?"))
            seen.append(turn(image, f"How many {RARE[0]} do you see in picture {number}?"))
        everyday = [turn(image, "How many people are there?") for image in bench.images[20:60]]
        unseen, large = [], []
        for number, image in enumerate(bench.images[:5]):
            Image.open(image).resize((333 + number, 517)).save(resized := bench.folder / f"{number}.jpg")
            unseen.append(turn(resized, LONG_QUESTION.replace("small", "small " * (1 + number))))
            Image.open(image).resize((4000, 3000)).save(enlarged := bench.folder / f"large{number}.jpg", quality=90)
            large.append(turn(enlarged, "How many dogs are there?"))
    first, gflop = np.array(first), _tower_gflop(configuration.load("counter").image_size)
    yield Row("Photograph and question to count", first[:, [0, 1]], gflop)
    for column, runtime in enumerate(runtimes, 3):
        yield Row(f"The same, beside the peer in {runtime}", first[:, [0, column]])
    yield Row("The same, with `--precision=float32`", first[:, [2, 1]], gflop)
    yield Row("The same, with an image size, a question length and a rare subject not seen before", unseen)
    yield Row("The same, enlarged to a JPEG of 12 megapixels", large)
    yield Row("The mean of 40 everyday photographs, asked about people", [np.mean(everyday, axis=0)])
    yield Row("A further question, on a new subject that is common", common)
    yield Row("A further question, on a new subject that is rare", rare)
    yield Row("A further question, on a subject seen before", seen)


def things(bench: Bench) -> Iterator[Row]:
    """Each side's time is the mean over the photographs, so that the slow ones weigh what they cost."""
    if not bench.things:
        print("Things at work are left out, since they need --things.", file=sys.stderr)
        return
    rows = [json.loads(line) for line in bench.things.read_text("utf-8").splitlines()]
    with contextlib.ExitStack() as stack:
        by_name, guided = (stack.enter_context(Side(sys.executable, "our_counting", "counter")) for _ in range(2))
        old = stack.enter_context(_earlier(bench, BEFORE_MATCHER, "our_counting", "counter"))
        peer = stack.enter_context(Side(bench.python, "other_peers", "openvino"))

        def turn(image: Path, question: str, examples: list[list[float]]) -> list[Any]:
            asked = {"do": "count", "image": str(image), "question": question}
            ours = [by_name.ask(**asked), guided.ask(**asked | {"question": None, "examples": examples})]
            return [*ours, old.ask(**asked), peer.ask(**asked | {"do": "count_in_slices"})]

        turn(sides.ROOT / "examples/coins.jpg", "coins", [[48, 48, 134, 132]])  # It loads every backbone.
        replies = [turn(bench.things.parent / row["image"], row["question"], row["examples"]) for row in rows]
    seconds = np.mean([[reply["seconds"] for reply in turn] for turn in replies], axis=0)
    counts = np.array([np.hstack([reply["result"] for reply in turn]) for turn in replies])
    errors = 100 * np.mean(np.abs(counts / [[row["count"]] for row in rows] - 1), axis=0)
    yield Row(f"Things at work, by name, beside the counter of {BEFORE_MATCHER}", [seconds[[0, 2]]])
    yield Row("Its mean error", [errors[[0, 2]]], unit="%")
    yield Row("The same from examples", [seconds[[1, 2]]])
    yield Row("Its mean error", [errors[[1, 2]]], unit="%")
    yield Row("By name, beside OpenVINO on slices", [seconds[[0, 3]]])
    yield Row("Its mean error, beside that of the peer's best threshold", [[errors[0], errors[3:].min()]], unit="%")


def training_input(bench: Bench) -> Iterator[Row]:
    for case, name in (("irlc", "the paper's counter"), ("full_captioner", "the paper's captioner")):
        with (
            Side(sys.executable, "our_input", case, bench.folder / f"input_{case}") as ours,
            _earlier(bench, PYTHON_FEED, "our_input", case, bench.folder / f"old_{case}") as old,
        ):
            asks = [(ours, "feed"), (ours, "read"), (old, "feed")]
            turns = [[side.ask(do="take", source=own, batches=40) for side, own in asks] for _ in range(6)][1:]
        rates = np.array([[reply["result"] / reply["seconds"] for reply in turn] for turn in turns])
        yield Row(f"The input of {name}, beside merely reading its records", rates[:, :2], unit="examples/s")
        batches = [[turn[at]["seconds"] / 40 for at in (0, 2)] for turn in turns]
        yield Row(f"A batch of it, beside the feed in Python of {PYTHON_FEED}", batches)


def cold(bench: Bench) -> Iterator[Row]:
    image, question = bench.images[0], "How many people are there?"
    (questions := bench.folder / "one.jsonl").write_text(json.dumps({"image": str(image), "question": question}))
    theirs = (bench.python, "-m", "benchmarks.performance.speed.owlvit_threshold", questions, ".")
    turns = np.array([[sides.run(*TFCOUNT, "count", image, question), sides.run(*theirs)] for _ in range(6)])[1:]
    yield Row("A cold `tfcount count`", turns[..., 0])
    yield Row("Its peak memory", turns[..., 1], unit="GiB")
    yield Row("`tfcount count --help`", [sides.run(*TFCOUNT, "count", "--help")[:1] for _ in range(3)])


def train_step(case: str, work: str, turns: int) -> Callable[[Bench], Iterator[Row]]:
    def measure(bench: Bench) -> Iterator[Row]:
        (folder := bench.folder / case).mkdir()
        with Side(sys.executable, "our_training", case, folder) as ours:
            ours.ask(do="train", source="memory")
            with Side(bench.python, "their_side", case, folder) as theirs:
                replies = [[ours.ask(do="train", source="memory"), theirs.ask(do="train")] for _ in range(1 + turns)]
                fed = _fed(ours, steps=4)
                found, expected = (side.ask(do="check")["result"] for side in (ours, theirs))
            gflop = ours.ask(do="gflop")["result"]
        if differing := [n for n in found | expected if not np.isclose(found[n], expected[n], SAME, atol=1e-6)]:
            sys.exit(f"{work}: the two sides differ in {differing}.")
        yield Row(work, [[reply["seconds"] for reply in turn] for turn in replies[1:]], gflop)
        yield Row("Its memory, above the loaded model's", [[r["gib"] for r in replies[-1]]], unit="GiB")
        yield Row("Fed from TFRecords, beside a batch in memory", fed)

    return measure


def counter_step(bench: Bench) -> Iterator[Row]:
    (folder := bench.folder / "counter").mkdir()
    with Side(sys.executable, "our_training", "counter", folder) as ours:
        ours.ask(do="train", source="memory")
        yield Row("The shipped counter's train step, fed from its cache, beside one in memory", _fed(ours, 40))


def _fed(ours: Side, steps: int) -> list[list[float]]:
    """A turn has several steps, since with one, all reading would happen in the pauses between turns."""
    sources = ("records", "memory")
    return [[ours.ask(do="train", source=s, steps=steps)["seconds"] / steps for s in sources] for _ in range(5)]


def captioning(bench: Bench) -> Iterator[Row]:
    with Side(sys.executable, "our_captioning") as ours:
        seconds = [[ours.ask(do="caption", image=str(image))["seconds"]] for image in bench.images[:11]]
    yield Row("Photograph to caption", seconds[1:])
    turns = np.array([sides.run(*TFCOUNT, "caption", bench.images[0]) for _ in range(3)])
    yield Row("A cold `tfcount caption`", turns[:, :1])
    yield Row("Its peak memory", turns[:, 1:], unit="GiB")


def _earlier(bench: Bench, commit: str, module: str, *arguments: object) -> Side:
    """Runs this checkout's side on the package of an earlier commit."""
    if not (root := bench.folder / commit).exists():
        shutil.copytree(sides.ROOT / "benchmarks", root / "benchmarks")
        command = ["git", "archive", commit, "tfcount", "configs"]
        archive = subprocess.run(command, cwd=sides.ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x"], cwd=root, input=archive, check=True)
        (root / "configs").rename(root / "tfcount/configs")
    return Side(sys.executable, module, *arguments, root=root)


def _peer(bench: Bench) -> Side:
    return Side(bench.python, "owlvit_threshold", "/dev/stdin", ".")


def _tower_gflop(image_size: int) -> float:
    """Of ViT-B/32: the patches' embedding, then twelve blocks."""
    tokens, width = (image_size // 32) ** 2 + 1, 768
    return 2 * tokens * width * (3 * 32**2 + 12 * (12 * width + 2 * tokens)) / 1e9


PARTS = {
    "counting": counting,
    "things": things,
    "cold": cold,
    "input": training_input,
    "irlc": train_step("irlc", "IRLC's train step at the paper's size", turns=10),
    "full_captioner": train_step("full_captioner", "The captioner's train step at the paper's size", turns=2),
    "counter_step": counter_step,
    "captioning": captioning,
}
