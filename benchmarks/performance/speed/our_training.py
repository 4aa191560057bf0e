"""tfcount's side of a train step: the step that `tfcount train` runs, on generated records.

Leaves the config, the weights and one batch in FOLDER, for the PyTorch side.
"""

import itertools
import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from benchmarks.performance.speed import generated_records, sides
from tfcount import configuration
from tfcount.captioning.task import CaptionerTask
from tfcount.counting.paper.question_task import QuestionTask
from tfcount.counting.tiled.task import TiledTask
from tfcount.io.weights import named_weights
from tfcount.training.step import TrainStep
from tfcount.training.task import Inputs


def main(case: str, path: str, *changes: str) -> None:
    folder, overrides = Path(path), dict(change.split("=") for change in changes)
    keras.utils.set_random_seed(0)
    if case == "irlc":
        config = configuration.load("howmany_irlc_no_grounding", overrides)
        records = [generated_records.proposals(folder / "records", config, width=2048, vocabulary_size=9000)]
        task, mean_tokens = QuestionTask(Inputs(config, records, records)), None
    elif case == "counter":
        config = configuration.load("counter", overrides)
        records = [generated_records.patches(folder / "records", config)]
        task, mean_tokens = TiledTask(Inputs(config, records, records)), None
        task.fill_cache(folder / "cache")
    else:
        config = configuration.load("coco_grid", {"pretrained": "False", "min_word_count": "1", **overrides})
        shapes = {"feature_map": (14, 14, 512), "image_code": (4096,)}
        records = [generated_records.captions(folder / "records", config, shapes, 9000 - 2)]
        task = CaptionerTask(Inputs(config, records, records))
        mean_tokens = task._objective._mean_tokens
    head, batches, numbers = task.groups[0].layer, iter(task.batches(0)), itertools.count()
    in_memory, step = [next(batches) for _ in range(8)], TrainStep(task, config)
    (folder / "config.json").write_text(json.dumps({**config.to_dict(), "mean_tokens": mean_tokens}))
    np.savez(folder / "weights.npz", **{name: weight.numpy() for name, weight in named_weights(head).items()})
    np.savez(folder / "batches.npz", **{name: np.stack([b[name] for b in in_memory]) for name in in_memory[0]})

    def check() -> dict[str, float]:
        """The loss and each gradient's length, without dropout, with random numbers that both sides share."""
        for layer in head._flatten_layers():
            for rate in {"rate", "dropout"} & {name for name, value in vars(layer).items() if isinstance(value, float)}:
                setattr(layer, rate, 0.0)
        if case == "irlc":
            seed = head.count.seed_generator.state.numpy()
            shape = (config.max_count + 1, config.batch_size, config.samples)
            np.save(folder / "uniforms.npy", keras.random.uniform(shape, seed=head.count.seed_generator))
            head.count.seed_generator.state.assign(seed)
        with np.load(folder / "weights.npz") as stored:
            weights = named_weights(head)
            for name, weight in weights.items():
                weight.assign(stored[name])
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(task.losses(in_memory[0])["loss"])
        gradients = tape.gradient(loss, weights)
        return {
            "loss": float(loss),
            **{n: float(np.linalg.norm(tf.convert_to_tensor(g))) for n, g in gradients.items()},
        }

    def train(source: str, steps: int = 1) -> None:
        for number in itertools.islice(numbers, steps):
            step(next(batches) if source == "records" else in_memory[number % len(in_memory)], number)

    def gflop() -> float:
        graph = step._graph._list_all_concrete_functions()[0].graph
        return _product_flops([op for op in graph.get_operations() if op.type == "ResourceApplyAdam"]) / 1e9

    sides.serve({"check": check, "train": train, "gflop": gflop})


def _product_flops(results: list[tf.Operation]) -> int:
    """Of the matrix products that `results` depend on."""
    needed, waiting = set(), list(results)
    while waiting:
        if (op := waiting.pop()) not in needed:
            needed.add(op)
            waiting += [value.op for value in op.inputs]
    flags = {"MatMul": "transpose_a", "BatchMatMulV2": "adj_x"}
    products = [(op, -2 if op.get_attr(flags[op.type]) else -1) for op in needed if op.type in flags]
    products += [(op, -1) for op in needed if "_XlaMustCompile" in op.node_def.attr]  # `training_product`'s
    return sum(2 * op.outputs[0].shape.num_elements() * op.inputs[0].shape[axis] for op, axis in products)


if __name__ == "__main__":
    main(*sys.argv[1:])
