"""Count, correct and learn on a page in your browser. It listens on this machine only, and sends nothing anywhere.

Usage: tfcount demo [--port=N] [--model=M] [--workdir=DIR]

It needs the extra `demo`. Ctrl-C ends it, and the same command goes on where you were.

Example:
  tfcount demo --workdir=orchard
"""

import importlib.util
import logging
import os
import secrets
import signal
import socket
import sys
import webbrowser
from pathlib import Path

from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags
from tfcount.errors import TfcountError, first_line
from tfcount.io import paths, storage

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
    import waitress

    from tfcount.demo import routes
    from tfcount.demo.model_process import ModelProcess
    from tfcount.demo.survey import Survey
    from tfcount.demo.worker import Worker

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A browser asks for many thumbnails at once.
    models, token = ModelProcess(paths.optional(FLAGS.backbone_dir), FLAGS.precision), secrets.token_hex(24)
    with Survey.opened(paths.parse(FLAGS.workdir)) as survey, _bound(FLAGS.port) as listener:
        worker = Worker(survey, models, FLAGS.model, FLAGS.captioner)
        server = waitress.create_server(routes.make_app(survey, worker, token), sockets=[listener])
        address = f"http://{_LOOPBACK}:{server.effective_port}/?token={token}"
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        worker.start()
        try:
            print(f"Open {address} in your browser. Your work is kept in {survey.folder}. Ctrl-C ends.", flush=True)
            for notice in survey.notices:
                logging.getLogger("tfcount").warning("%s", notice)
            has_screen = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
            if sys.stdout.isatty() and has_screen:
                _open(address, survey.folder / "open.html")
            server.run()
        finally:
            worker.stop()


def _bound(port: int) -> socket.socket:
    """On Windows, the SO_REUSEADDR that waitress would set lets a second server take a port that is in use."""
    listener = socket.socket()
    try:
        listener.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
        listener.bind((_LOOPBACK, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise TfcountError(f"--port={port}: {first_line(error)}. Name another.") from error
    return listener


def _open(address: str, file: Path) -> None:
    """Goes through a private file, since other users can read a browser's command line."""
    with storage.atomic_file(file) as temporary:
        temporary.touch(0o600)
        temporary.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
    webbrowser.open(file.resolve().as_uri())


COMMAND = command.Command("demo", __doc__, FLAGS, main, (), "Photographs are added on the page.")

if __name__ == "__main__":
    COMMAND.run()
