"""tfcount's side of beam search: the shipped captioner on photographs' features, in the batches that `evaluate` uses.

Leaves the config, the weights and the features in FOLDER, for the PyTorch side.
"""

import json
import sys
from pathlib import Path

import numpy as np

import tfcount
from benchmarks.performance.speed import sides
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.evaluation.evaluator import BATCH_SIZE
from tfcount.images.listing import list_images
from tfcount.images.photograph import Photograph
from tfcount.io.weights import named_weights

IMAGES = 100


def main(images: str, path: str, captioner: str) -> None:
    model, folder = tfcount.load(captioner).model, Path(path)
    ensemble = Ensemble([model])
    rows = [ensemble.encode(Photograph.read(image))[0] for image in list_images(Path(images))[:IMAGES]]
    features = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    (folder / "config.json").write_text(json.dumps(model.config.to_dict()))
    np.savez(folder / "weights.npz", **{name: weight.numpy() for name, weight in named_weights(model.head).items()})
    np.savez(folder / "batches.npz", **features)

    def search(size: int = BATCH_SIZE) -> list[list[int]]:
        batches = ({n: v[start : start + size, 0] for n, v in features.items()} for start in range(0, len(rows), size))
        captions = np.concatenate([ensemble.search([batch], None)["caption"] for batch in batches])
        return [model.vocabulary.encode(caption.decode().split()) for caption in captions]

    sides.serve({"search": search})


if __name__ == "__main__":
    main(*sys.argv[1:])
