"""Write a SavedModel that stock TF Serving can serve: a photograph in, the answer out.

Usage: tfcount export --model=M --output=DIR [FLAGS]

Each export is the next numbered version in DIR. It appears once it has been checked against the Python model.

Example:
  tfcount export --model=counter --output=models/counter
"""

import tfcount
from tfcount import startup
from tfcount.captioning.config import MAX_BEAM
from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags

FLAGS = VerbFlags()
FLAGS.text("model", "A model folder, or a shipped model's name.")
FLAGS.text("output", "The folder of versions. Its name is the served model's.")
FLAGS.switch("xla", "Compile the backbone with XLA, which the server must then allow.")
FLAGS.number("max_count", "Where a counter stops. Default: the model's limit.", 1)
FLAGS.number("beam", "A captioner's beam. Default: the model's.", 1, MAX_BEAM)
FLAGS.define_zoom()
FLAGS.define_backbone("float32")
FLAGS.define_import()


def main(arguments: command.Arguments) -> None:
    startup.import_tensorflow()
    done = tfcount.export_model(**FLAGS.as_arguments())
    print(f"{done.path}: {', '.join(done.signatures)}")


COMMAND = command.Command("export", __doc__, FLAGS, main, ("model", "output"), "Name the model with --model.")

if __name__ == "__main__":
    COMMAND.run()
