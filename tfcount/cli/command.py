"""What every verb shares: absl flags of its own, short help, and errors without a traceback."""

import dataclasses
import io
import logging
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from absl import flags
from tqdm import tqdm

from tfcount import startup
from tfcount.cli import own_code
from tfcount.configuration import MAX_BEAM, MAX_LENGTH_PENALTY
from tfcount.errors import TfcountError, first_line
from tfcount.io import paths

USAGE_STATUS = 2
_OVERRIDE = "--config."
# Besides a model, these may be URLs. Every other flag refuses one, so that none makes a local folder named "gs:".
_URL_FLAGS = {
    "prepare": "questions annotations vqa visual_genome ids region_descriptions captions proposals split images "
    "features output".split(),
    "train": "train dev workdir init_from".split(),
    "evaluate": "data train images annotations word_vectors predictions references".split(),
    "export": ["output"],
}


class UsageError(TfcountError):
    """The command line itself is wrong."""


@dataclasses.dataclass(frozen=True)
class Arguments:
    """What the command line holds besides flags."""

    positional: list[str]
    config_overrides: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Command:
    """A verb. `main` returns the exit status."""

    name: str
    description: str | None
    flags: flags.FlagValues
    main: Callable[[Arguments], int]
    required: tuple[str, ...] = ()

    def run(self, argv: Sequence[str]) -> int:
        if "--help" in argv or "-h" in argv:
            print(self._help())
            return 0
        _set_up_streams()
        try:
            arguments = self._parse(argv)
            for module in self.flags["import"].value if "import" in self.flags else ():
                own_code.load(module)
            return self.main(arguments)
        except UsageError as error:
            print(f"tfcount {self.name}: {error} See `tfcount {self.name} --help`.", file=sys.stderr)
            return USAGE_STATUS
        except TfcountError as error:
            logging.getLogger("tfcount").error("%s", error)
        except BrokenPipeError:  # As in `tfcount count ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            logging.getLogger("tfcount").error("%s%s.", where, first_line(error))
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 128 + signal.SIGINT
        return 1

    def _parse(self, argv: Sequence[str]) -> Arguments:
        overrides, others = {}, []
        try:
            remaining = iter(self.flags.read_flags_from_files(list(argv)))
            for argument in remaining:
                if argument.startswith(_OVERRIDE) and "config" in self.flags:
                    key, has_value, value = argument.removeprefix(_OVERRIDE).partition("=")
                    overrides[key] = value if has_value else next(remaining, "")
                else:
                    others.append(argument)
            self.flags.unparse_flags()
            positional = self.flags([self.name, *others])[1:]
        except flags.Error as error:
            raise UsageError(f"{first_line(error).rstrip('. ')}.".replace("?.", "?")) from error
        for name in self.flags:
            value = self.flags[name].value
            if value == "" or (isinstance(value, list) and "" in value):
                raise UsageError(f"--{name} is empty.")
            urls = list(filter(paths.is_url, value if isinstance(value, list) else [value]))
            if urls and name not in ("model", "ensemble", *_URL_FLAGS.get(self.name, ())):
                raise UsageError(f"--{name} takes a local path, not a URL such as {urls[0]}.")
        if missing := [f"--{name}" for name in self.required if not self.flags[name].value]:
            raise UsageError(f"give {' and '.join(missing)}.")
        return Arguments(positional, overrides)

    def _help(self) -> str:
        lines = [self.description or "", "Flags:"]
        width = max(map(len, self.flags)) + 2
        for name in self.flags:
            text = str(self.flags[name].help).split(";\n")[0]  # absl adds a note to flags that repeat.
            lines.append(
                textwrap.fill(text, 100, initial_indent=f"  --{name:<{width}}", subsequent_indent=" " * (width + 4))
            )
        return "\n".join(lines)


def define_config(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config",
        None,
        'A config\'s name, such as "counter" or "captioner", or its file. Change a value with --config.KEY=VALUE.',
        flag_values=flag_values,
    )


def define_backbone_dir(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "backbone_dir",
        None,
        "A folder with the backbone's files, to use instead of fetching them. Default: $TFCOUNT_BACKBONE_DIR.",
        flag_values=flag_values,
    )


def define_import(flag_values: flags.FlagValues) -> None:
    text = "A Python module or .py file that registers a counting head of your own. It is run. Repeat it for more."
    flags.DEFINE_multi_string("import", [], text, flag_values=flag_values)


def define_search(flag_values: flags.FlagValues) -> None:
    """The flags for how a captioner writes."""
    text = "A further captioner, whose word probabilities are averaged with --model's. Repeat it for more."
    flags.DEFINE_multi_string("ensemble", [], text, flag_values=flag_values)
    text = "The width of the beam search. 1 is greedy. Default: the model's."
    flags.DEFINE_integer("beam", None, text, 1, MAX_BEAM, flag_values=flag_values)
    text = "Rank captions by log p / length ** this. Higher gives longer ones. Default: the model's."
    flags.DEFINE_float("length_penalty", None, text, flag_values=flag_values)
    flags.register_validator(
        "length_penalty", lambda value: 0 <= (value or 0) <= MAX_LENGTH_PENALTY, "must be from 0 to 10", flag_values
    )


def define_proposals(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "proposals",
        None,
        "For a captioner on object proposals: a JSON Lines file with each image and its boxes. Default: EdgeBoxes.",
        flag_values=flag_values,
    )


def optional_path(value: str | None) -> Path | None:
    """A flag's path. Shells leave the "~" in `--flag=~/file` as it is."""
    return None if value is None else path(value)


def path(value: str) -> Path:
    if paths.is_url(value):
        startup.import_tensorflow()  # Its first use would, with all the start-up messages.
    return paths.parse(value)


class _Messages(logging.Handler):
    """Writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _set_up_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For file names that the terminal's encoding lacks
    logger = logging.getLogger("tfcount")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
