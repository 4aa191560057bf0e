"""Train a model on records. The best model so far is always in WORKDIR/model.

Usage: tfcount train --config=C --train=DIR... [--dev=DIR...] --workdir=DIR [--config.KEY=VALUE...]

It uses every GPU that it finds, and every machine in $TF_CONFIG. If it is interrupted, the same command goes on from
the last checkpoint.

Example:
  tfcount train --config=counter --train=records/mine --workdir=runs/mine --config.max_steps=500
"""

import functools
import sys

from absl import flags

import tfcount
from tfcount import configuration, startup
from tfcount.cli import command, shared_flags
from tfcount.errors import UsageError
from tfcount.training import cluster
from tfcount.wording import describe_figures

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_strings = functools.partial(flags.DEFINE_multi_string, flag_values=FLAGS)
shared_flags.define_config(FLAGS)
_strings("train", None, "A record folder to train on. Repeat the flag for more.")
_strings("dev", [], "A record folder to choose the best model on. Default: a share of the training images.")
_string("workdir", None, "The folder for checkpoints, TensorBoard logs and the best model.")
_string("init_from", None, "Start from this model: a model folder, or a shipped model's name.")
_string("cache", None, "A folder that keeps the regions which a counter selects, for later runs on the same records.")
shared_flags.define_backbone_dir(FLAGS)
shared_flags.define_import(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --train for each record folder.")
    configuration.load(FLAGS.config, arguments.config_overrides, quiet=True)  # A bad one need not wait for TensorFlow.
    startup.import_tensorflow()
    done = tfcount.train(overrides=arguments.config_overrides, **command.values(FLAGS))
    if cluster.is_chief():
        if FLAGS.init_from and done.first:
            print(f"{FLAGS.init_from}: the starting model. Dev: {describe_figures(done.first)}")
        print(f"{done.model}: the best model, from step {done.best_step}. Dev: {describe_figures(done.best)}")
    return 0


COMMAND = command.Command("train", __doc__, FLAGS, main, required=("config", "train", "workdir"))

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
