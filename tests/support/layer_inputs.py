import keras
import numpy as np


def region_inputs(seed, batch=2, regions=5):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 0.6, (batch, regions, 2))
    inputs = {
        "scores": random.normal(size=(batch, regions, 3)),
        "question": random.normal(size=(batch, 4)),
        "features": random.normal(size=(batch, regions, 6)),
        "boxes": np.concatenate([corners, corners + random.uniform(0.1, 0.4, corners.shape)], axis=-1),
        "pair_features": random.normal(size=(batch, regions, regions, 2)),
    }
    return {name: value.astype(np.float32) for name, value in inputs.items()}


def randomize(layer, seed, scale=1.0):
    """Gives every weight, the biases too, a value that shows in the outputs."""
    random = np.random.default_rng(seed)
    for weight in layer.weights:
        weight.assign(random.normal(0, scale, weight.shape))


def to_numpy(outputs):
    return keras.tree.map_structure(lambda value: np.asarray(value), outputs)


def sigmoid(values):
    return 1 / (1 + np.exp(-values))
