"""Train a model on records. The best model so far is always in WORKDIR/model.

Usage: tfcount train --config=C --train=DIR... [--dev=DIR...] --workdir=DIR [--config.KEY=VALUE...]

It uses every GPU that it finds, and every machine in $TF_CONFIG. If it is interrupted, the same command goes on from
the last checkpoint. Without --config, it takes that run's config, or else that of --init_from.

Example:
  tfcount train --config=counter --train=records/mine --workdir=runs/mine --config.max_steps=500
"""

import tfcount
from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags
from tfcount.training import cluster
from tfcount.wording import describe_figures

FLAGS = VerbFlags()
FLAGS.text("config")
FLAGS.texts("train", "A record folder to train on. Repeat the flag for more.")
FLAGS.texts("dev", "A record folder to choose the best model on. Default: a share of the training images.")
FLAGS.text("workdir", "The folder for checkpoints, TensorBoard logs and the best model.")
FLAGS.text("init_from", "Start from this model: a model folder, or a shipped model's name.")
FLAGS.text("cache", "A folder that keeps the regions which a counter selects, for later runs on the same records.")
FLAGS.text("backbone_dir")
FLAGS.define_import()


def main(arguments: command.Arguments) -> None:
    done = tfcount.train(overrides=arguments.config_overrides, **FLAGS.as_arguments())
    if cluster.is_chief():
        if FLAGS.init_from and done.first:
            print(f"{FLAGS.init_from}: the starting model. Dev: {describe_figures(done.first)}")
        print(f"{done.model}: the best model, from step {done.best_step}. Dev: {describe_figures(done.best)}")


COMMAND = command.Command("train", __doc__, FLAGS, main, ("train", "workdir"), "Repeat --train for each record folder.")

if __name__ == "__main__":
    COMMAND.run()
