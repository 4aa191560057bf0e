"""Train a model on records. The best model so far is always in WORKDIR/model.

Usage: tfcount train --config=C --train=DIR... [--dev=DIR...] --workdir=DIR [--config.KEY=VALUE...]

It uses every GPU that it finds, and every machine in $TF_CONFIG. If it is interrupted, the same command goes on from
the last checkpoint.

Example:
  tfcount train --config=counter --train=records/mine --workdir=runs/mine --config.max_steps=500
"""

import functools
import logging
import sys

from absl import flags

from tfcount import configuration, startup
from tfcount.cli import command

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_strings = functools.partial(flags.DEFINE_multi_string, flag_values=FLAGS)
command.define_config(FLAGS)
_strings("train", None, "A record folder to train on. Repeat the flag for more.")
_strings("dev", None, "A record folder to choose the best model on. Default: a share of the training images.")
_string("workdir", None, "The folder for checkpoints, TensorBoard logs and the best model.")
_string("init_from", None, "Start from this model: a model folder, or a shipped model's name.")
command.define_backbone_dir(FLAGS)
command.define_import(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise command.UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --train for each record folder.")
    config = configuration.load(FLAGS.config, arguments.config_overrides)
    startup.import_tensorflow()
    from tfcount.training import cluster, loop
    from tfcount.workflows import train

    workdir = command.path(FLAGS.workdir)
    progress = train.train(
        config,
        [command.path(path) for path in FLAGS.train],
        [command.path(path) for path in FLAGS.dev or ()],
        workdir,
        FLAGS.init_from,
        command.optional_path(FLAGS.backbone_dir),
    )
    if not cluster.is_chief():
        return 0
    if progress.step and not progress.best_step:
        logging.getLogger("tfcount").warning("Training did not improve the dev score, so the starting model is kept.")
    if FLAGS.init_from and progress.first:
        print(f"{FLAGS.init_from}: the starting model. Dev: {loop.describe(progress.first)}")
    print(f"{workdir / 'model'}: the best model, from step {progress.best_step}. Dev: {loop.describe(progress.best)}")
    return 0


COMMAND = command.Command("train", __doc__, FLAGS, main, required=("config", "train", "workdir"))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
