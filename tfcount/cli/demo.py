"""Count, correct and learn on a page in your browser. It listens on this machine only, and sends nothing anywhere.

Usage: tfcount demo [--port=N] [--model=M] [--workdir=DIR]

It needs the extra `demo`. Ctrl-C ends it, and the same command goes on where you were.

Example:
  tfcount demo --workdir=orchard
"""

import importlib.util
import logging
import os
import signal
import sys
import webbrowser

from tfcount import startup
from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags
from tfcount.errors import TfcountError, first_line
from tfcount.io import paths

FLAGS = VerbFlags()
FLAGS.number("port", "The port. 0 takes any free one. Default: 7860.", 0, 65535, default=7860)
FLAGS.text("model", 'The counter: a model folder, or "counter", the default.', "counter")
FLAGS.text("captioner", 'The captioner: a model folder, or "captioner", the default.', "captioner")
FLAGS.text("workdir", "The folder for photographs, corrections and lessons. Default: tfcount-demo.", "tfcount-demo")
FLAGS.define_backbone()

_LOOPBACK = "127.0.0.1"


def main(arguments: command.Arguments) -> None:
    if not all(map(importlib.util.find_spec, ("flask", "waitress"))):
        raise TfcountError(
            'The page needs the extra `demo`: pip install ".[demo]" in a clone, or pip install flask waitress.'
        )
    startup.import_tensorflow()
    import waitress

    from tfcount.demo import routes
    from tfcount.demo.survey import Survey
    from tfcount.demo.worker import Worker

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A browser asks for many thumbnails at once.
    with Survey.opened(paths.parse(FLAGS.workdir)) as survey:
        worker = Worker(survey, FLAGS.model, FLAGS.captioner, paths.optional(FLAGS.backbone_dir), FLAGS.precision)
        try:
            server = waitress.create_server(routes.make_app(survey, worker), host=_LOOPBACK, port=FLAGS.port)
        except OSError as error:
            raise TfcountError(f"--port={FLAGS.port}: {first_line(error)}. Name another.") from error
        address = f"http://{_LOOPBACK}:{server.effective_port}/"
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        worker.start()
        try:
            print(f"Open {address} in your browser. Your work is kept in {survey.folder}. Ctrl-C ends.", flush=True)
            has_screen = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
            if sys.stdout.isatty() and has_screen:
                webbrowser.open(address)
            server.run()
        finally:
            worker.stop()


COMMAND = command.Command("demo", __doc__, FLAGS, main, (), "Photographs are added on the page.")

if __name__ == "__main__":
    COMMAND.run()
