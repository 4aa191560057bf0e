"""Runs a verb under absl, with flags of its own, short help, and errors without a traceback."""

import dataclasses
import io
import logging
import os
import re
import sys
import textwrap
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import app, flags
from absl import logging as absl_logging
from tqdm import tqdm

from tfcount import startup
from tfcount.cli import own_code
from tfcount.counting.config import ZoomError, parse_zoom
from tfcount.errors import TfcountError, UsageError, first_line
from tfcount.io import paths

# Besides a model, these may be URLs. Every other flag refuses one, so that none makes a local folder named "gs:".
_URL_FLAGS = {
    "prepare": "questions annotations vqa visual_genome ids region_descriptions captions proposals split images "
    "features output".split(),
    "train": "train dev workdir init_from".split(),
    "evaluate": "data train images annotations word_vectors predictions references".split(),
    "export": ["output"],
}


@dataclasses.dataclass(frozen=True)
class Arguments:
    """What the command line holds besides flags."""

    positional: list[str]
    config_overrides: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Command:
    """A verb. `main` may return an exit status. With `advice_on_words`, it takes flags alone."""

    name: str
    description: str | None
    flags: flags.FlagValues
    main: Callable[[Arguments], int | None]
    required: tuple[str, ...] = ()
    advice_on_words: str = ""

    def run(self, argv: Sequence[str] | None = None) -> NoReturn:
        """Runs the verb as an absl binary, and exits."""
        startup.is_command_line, argv = True, sys.argv[1:] if argv is None else argv
        try:
            app.run(self._main, [f"tfcount {self.name}", *argv], flags_parser=self._parse_or_exit)
        finally:
            startup.raise_on_ctrl_c()

    def _parse_or_exit(self, argv: Sequence[str]) -> Arguments:
        if {"-h", "--help", "--helpshort", "--helpfull"} & set(argv):
            print(self._help(_absl_flags() if "--helpfull" in argv else None))
            sys.exit(0)
        try:
            return self._parse(argv[1:])
        except UsageError as error:
            sys.exit(self._refuse(error))

    def _main(self, arguments: Arguments) -> int:
        _set_up_streams()
        try:
            startup.raise_on_ctrl_c()
            if "zoom" in self.flags:
                parse_zoom(self.flags.zoom)
            for module in self.flags["import"].value if "import" in self.flags else ():
                own_code.load(module)
            return self.main(arguments) or 0
        except UsageError as error:
            return self._refuse(error)
        except ZoomError as error:
            return self._refuse(UsageError(f"--{error}"))
        except TfcountError as error:
            logging.getLogger("tfcount").error("%s", error)
            logging.getLogger("tfcount").debug("%s", traceback.format_exc())
        except BrokenPipeError:  # As in `tfcount count ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            logging.getLogger("tfcount").error("%s%s.", where, first_line(error))
        except Exception as error:
            if not isinstance(error, MemoryError) and type(error).__name__ != "ResourceExhaustedError":  # TensorFlow's
                raise
            logging.getLogger("tfcount").error("There is not enough memory (%s).", first_line(error).rstrip("."))
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return startup.INTERRUPTED_STATUS
        return 1

    def _refuse(self, error: UsageError) -> int:
        print(f"tfcount {self.name}: {error} See `tfcount {self.name} --help`.", file=sys.stderr)
        return startup.USAGE_STATUS

    def _parse(self, argv: Sequence[str]) -> Arguments:
        known = _absl_flags()
        known.append_flag_values(self.flags)
        try:
            argv = self.flags.read_flags_from_files(list(argv))
            keys = re.findall(r"(?m)^--config\.([^=\n]+)", "\n".join(argv)) if "config" in self.flags else []
            # A config's keys and types are known only once it has been read, so each is a flag for a string.
            by_key = {key: flags.DEFINE_string(f"config.{key}", None, "", known) for key in dict.fromkeys(keys)}
            known.unparse_flags()
            positional = known([self.name, *argv])[1:]
            for parsed in (self.flags, flags.FLAGS):
                parsed.mark_as_parsed()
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
        if positional and self.advice_on_words:
            raise UsageError(f"unexpected {positional[0]!r}. {self.advice_on_words}")
        return Arguments(positional, {key: flag.value for key, flag in by_key.items() if flag.present})

    def _help(self, absl_flags: flags.FlagValues | None) -> str:
        lines = [self.description or "", "Flags:"]
        width = max(map(len, self.flags)) + 2
        for name in self.flags:
            text = str(self.flags[name].help).split(";\n")[0]  # absl adds a note to flags that repeat.
            lines.append(
                textwrap.fill(text, 100, initial_indent=f"  --{name:<{width}}", subsequent_indent=" " * (width + 4))
            )
        more = f"absl's own flags:\n{absl_flags.get_help(include_special_flags=False)}" if absl_flags else ""
        return "\n".join([*lines, "", more or "--helpfull also lists absl's own flags, such as --verbosity."])


def _absl_flags() -> flags.FlagValues:
    """Returns absl's flags for logging, debugging and profiling. Help is each verb's own."""
    found = flags.FlagValues()
    for module in (app, absl_logging):
        for flag in flags.FLAGS.get_flags_for_module(module):
            if not flag.name.startswith("help"):
                found[flag.name] = flag
    return found


class _Messages(logging.Handler):
    """Writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _set_up_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For file names that the terminal's encoding lacks
    # These remark on an image's size and metadata, and on a workbook's styles. Only a program may set a filter.
    warnings.filterwarnings("ignore", module=r"(PIL|openpyxl)\.")
    for name in ("tifffile", "imagecodecs"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logger = logging.getLogger("tfcount")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.NOTSET if flags.FLAGS["verbosity"].present else logging.INFO)
    if not flags.FLAGS["verbosity"].present:  # absl's default would show every library's chatter.
        absl_logging.set_verbosity(absl_logging.WARNING)
