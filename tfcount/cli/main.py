"""Count things in photographs, caption them, and train the models that do it.

Usage: tfcount VERB [ARGUMENTS]

  count      Answer "how many ...?" about photographs, and draw what was counted.
  caption    Describe photographs, and draw where each word came from.
  demo       Count, correct and learn on a page in your browser.
  learn      Teach the counter your own objects, from 10 to 30 photographs.
  prepare    Turn labelled questions, boxes or captions into records for training and evaluation.
  train      Train a model on records.
  evaluate   Score models on records, or anybody's answers or captions against references.
  export     Write a SavedModel for TF Serving.

Example:
  tfcount count street.jpg "How many people are there?" --draw=out.png

`tfcount VERB --help` describes a verb.
"""

import importlib
import sys

import tfcount
from tfcount import startup

_VERBS = ("count", "caption", "demo", "learn", "prepare", "train", "evaluate", "export")


def as_process() -> None:
    """Is `main` for a process that does nothing else."""
    if sys.argv[1:2] in (["count"], ["caption"]):
        startup.run_briefly(main)
    else:
        main()


def main() -> None:
    verb, *arguments = sys.argv[1:] or [""]
    if verb == "help" and arguments and arguments[0] in _VERBS:
        verb, arguments = arguments[0], ["--help"]
    if verb in _VERBS:
        startup.exit_on_ctrl_c()
        importlib.import_module(f"tfcount.cli.{verb}").COMMAND.run(arguments)
    elif verb in ("-h", "--help", "help"):
        print(__doc__, end="")
    elif verb == "--version":
        print(f"tfcount {tfcount.__version__}")
    else:
        problem = f"tfcount: there is no verb {verb!r}. Choose from {', '.join(_VERBS)}.\n"
        print(problem if verb else __doc__, end="", file=sys.stderr)
        sys.exit(startup.USAGE_STATUS)
