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

from benchmarks.performance.speed import generated_tasks, sides
from tfcount.io.weights import named_weights
from tfcount.training.step import TrainStep


def main(case: str, path: str, *changes: str) -> None:
    folder, overrides = Path(path), dict(change.split("=") for change in changes)
    keras.utils.set_random_seed(0)
    config = (task := generated_tasks.make(case, folder, overrides)).config
    mean_tokens = task._objective._mean_tokens if case == "full_captioner" else None
    head, batches, numbers = task.groups[0].layer, iter(task.batches(0)), itertools.count()
    in_memory, step = [next(batches) for _ in range(8)], TrainStep(task, config)
    repeated = iter(task.batches(0).take(len(in_memory)).cache().repeat())
    loops = {"records": step.loop(lambda: next(batches)), "memory": step.loop(lambda: next(repeated))}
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
        loops[source](range(first := steps * next(numbers), first + steps))

    @tf.function(autograph=False)
    def flops(batch: dict[str, tf.Tensor], seeds: tf.Tensor) -> tf.Tensor:
        """It takes a step, since the sizes of some products depend on the batch."""
        operations = step._step(batch, seeds)["loss"].graph.get_operations()
        return _product_flops([op for op in operations if op.type == "ResourceApplyAdam"])

    def gflop() -> float:
        return float(flops(in_memory[0], tf.constant(step._seeds(0)))) / 1e9

    sides.serve({"check": check, "train": train, "gflop": gflop})


def _product_flops(results: list[tf.Operation]) -> tf.Tensor:
    """Of the matrix products that `results` depend on."""
    needed, waiting = set(), list(results)
    while waiting:
        if (op := waiting.pop()) not in needed:
            needed.add(op)
            waiting += [value.op for value in op.inputs]
    flags = {"MatMul": "transpose_a", "BatchMatMulV2": "adj_x"}
    products = [(op, -2 if op.get_attr(flags[op.type]) else -1) for op in needed if op.type in flags]
    products += [(op, -1) for op in needed if "_XlaMustCompile" in op.node_def.attr]  # `training_product`'s
    return sum(2 * tf.size(op.outputs[0], tf.int64) * tf.shape(op.inputs[0], tf.int64)[axis] for op, axis in products)


if __name__ == "__main__":
    main(*sys.argv[1:])
