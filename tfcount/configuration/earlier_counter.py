"""Keeps commands working that were written when `counter` was the model and the config that `counter_v1` now are."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfcount.configuration import earlier_captioner, kinds
from tfcount.configuration.schema import COUNTING

NAME = "counter_v1"
RENAMED = ("counter", "counter_fast")

_log = logging.getLogger(__name__)


def is_its_config(values: Mapping[str, Any]) -> bool:
    return bool(values) and kinds.find(values.get("task", COUNTING), values).base_configs == (NAME,)


def config_of_run(workdir: Path) -> Mapping[str, Any]:
    found = earlier_captioner.read_if_whole(workdir / "run.json").get("config")
    return found if isinstance(found, dict) and found.get("task") == COUNTING else {}


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    """Makes `counter` give its earlier values for a while, also to `counter_fast` and to a user's file."""
    with earlier_captioner.imported_instead({"counter": NAME}):
        yield


def announce(cause: str) -> None:
    _log.info("%s is of the kind that `counter` was before, so `%s` stands in for `counter`.", cause, NAME)
