"""Generated scenes of object proposals whose truth is known, and the settings that make a model small."""

import base64
from pathlib import Path

import numpy as np

from tfcount import configuration
from tfcount.counting.data.question_job import QuestionJob
from tfcount.counting.paper.proposals import ProposalMaker
from tfcount.formats.examples import Question
from tfcount.measures.box_matching import ious
from tfcount.records import writer

CLASSES = ("dogs", "cars", "birds", "chairs")
WIDTH, SIDE = 24, 500
MOST_OBJECTS, MOST_OVERLAP = 7, 0.25
_LOOKS = np.random.default_rng(0).normal(size=(len(CLASSES) + 1, WIDTH))  # The last is the background's.


def scene(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The objects' classes and boxes, and the proposals' features and boxes."""
    objects, number = np.zeros((0, 4)), random.integers(1, MOST_OBJECTS + 1)
    while len(objects) < number:
        if np.all(ious(box := _box(random), objects) <= MOST_OVERLAP):
            objects = np.vstack([objects, box])
    classes = random.choice(len(CLASSES), number, p=random.dirichlet([0.7] * len(CLASSES)))
    owners = np.repeat(np.arange(number), random.integers(1, 4, number))
    sizes = np.tile(objects[owners, 2:] - objects[owners, :2], 2)
    boxes = np.vstack(
        [objects[owners] + sizes * random.uniform(-0.07, 0.07, sizes.shape), *(_box(random) for _ in "123")]
    )
    features = _LOOKS[[*classes[owners], -1, -1, -1]] + 0.3 * random.normal(size=(len(boxes), WIDTH))
    order = random.permutation(len(boxes))
    return classes, objects, features[order], boxes[order]


def _box(random: np.random.Generator) -> np.ndarray:
    size = random.uniform(0.15, 0.35, 2)
    corner = random.uniform(0.03, 0.97 - size)
    return np.concatenate([corner, corner + size])


def write(folder: Path, name: str, scenes: int, seed: int):
    """A record folder, by way of a bottom-up TSV file. Only "test" is told where the objects are."""
    random, questions = np.random.default_rng(seed), []
    with open(folder / f"{name}.tsv", "w", encoding="ascii") as file:
        for image in map(str, range(scenes)):
            classes, objects, features, boxes = scene(random)
            arrays = (base64.b64encode(values.astype("<f4").tobytes()).decode() for values in (boxes * SIDE, features))
            print(image, SIDE, SIDE, len(boxes), *arrays, sep="\t", file=file)
            for asked in dict.fromkeys([random.choice(classes), random.integers(len(CLASSES))]):
                true = tuple(map(tuple, objects[classes == asked].tolist()))
                text = f"How many {CLASSES[asked]} are there?"
                questions.append(Question(image, text, len(true), boxes=true if name == "test" else None))
    regions = ProposalMaker(configuration.load("howmany_irlc")).from_features(folder / f"{name}.tsv")
    return writer.write_records(QuestionJob(questions, regions), [], folder / name)


TINY = {"embedding_units": "3", "lstm_units": "4", "units": "5", "max_words": "3", "dropout": "0", "xla": "False"}
