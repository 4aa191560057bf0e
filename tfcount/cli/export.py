"""Write a SavedModel that stock TF Serving can serve: a photograph in, the answer out.

Usage: tfcount export --model=M --output=DIR [FLAGS]

Each export is the next numbered version in DIR. It appears once it has been checked against the Python model.

Example:
  tfcount export --model=counter --output=models/counter
"""

import logging
import sys

from absl import flags

from tfcount import startup
from tfcount.cli import command
from tfcount.configuration import MAX_BEAM

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A model folder, or a shipped model's name.", flag_values=FLAGS)
flags.DEFINE_string("output", None, "The folder of versions. Its name is the served model's.", flag_values=FLAGS)
flags.DEFINE_bool("xla", False, "Compile the backbone with XLA, which the server must then allow.", flag_values=FLAGS)
flags.DEFINE_integer("max_count", None, "Where a counter stops. Default: the model's limit.", 1, flag_values=FLAGS)
flags.DEFINE_integer("beam", None, "A captioner's beam. Default: the model's.", 1, MAX_BEAM, flag_values=FLAGS)
command.define_backbone_dir(FLAGS)
command.define_import(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise command.UsageError(f"unexpected {arguments.positional[0]!r}. Name the model with --model.")
    startup.import_tensorflow()
    from tfcount.export import run

    output, backbone_dir = command.path(FLAGS.output), command.optional_path(FLAGS.backbone_dir)
    version, signatures = run.export(FLAGS.model, output, FLAGS.xla, FLAGS.max_count, FLAGS.beam, backbone_dir)
    if "serving_default" not in signatures:
        logging.getLogger("tfcount").warning(
            "This model needs object proposals, which no graph can make, so from_regions is its only signature."
        )
    print(f"{version}: {', '.join(signatures)}")
    return 0


COMMAND = command.Command("export", __doc__, FLAGS, main, required=("model", "output"))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
