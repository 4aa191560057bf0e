"""Write a SavedModel that stock TF Serving can serve: a photograph in, the answer out.

Usage: tfcount export --model=M --output=DIR [FLAGS]

Each export is the next numbered version in DIR. It appears once it has been checked against the Python model.

Example:
  tfcount export --model=counter --output=models/counter
"""

import sys

from absl import flags

import tfcount
from tfcount import startup
from tfcount.captioning.config import MAX_BEAM
from tfcount.cli import command, shared_flags
from tfcount.errors import UsageError

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A model folder, or a shipped model's name.", flag_values=FLAGS)
flags.DEFINE_string("output", None, "The folder of versions. Its name is the served model's.", flag_values=FLAGS)
flags.DEFINE_bool("xla", False, "Compile the backbone with XLA, which the server must then allow.", flag_values=FLAGS)
flags.DEFINE_integer("max_count", None, "Where a counter stops. Default: the model's limit.", 1, flag_values=FLAGS)
flags.DEFINE_integer("beam", None, "A captioner's beam. Default: the model's.", 1, MAX_BEAM, flag_values=FLAGS)
shared_flags.define_zoom(FLAGS)
shared_flags.define_precision(FLAGS, "float32")
shared_flags.define_backbone_dir(FLAGS)
shared_flags.define_import(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise UsageError(f"unexpected {arguments.positional[0]!r}. Name the model with --model.")
    shared_flags.check_zoom(FLAGS.zoom)
    startup.import_tensorflow()
    done = tfcount.export_model(**command.values(FLAGS))
    print(f"{done.path}: {', '.join(done.signatures)}")
    return 0


COMMAND = command.Command("export", __doc__, FLAGS, main, required=("model", "output"))

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
