"""The table of model kinds. A new kind is a folder with a config, a model and a task, and a row here."""

import dataclasses
import pkgutil
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from tfcount import startup
from tfcount.configuration.schema import CAPTIONING, COUNTING, Config

if TYPE_CHECKING:
    from tfcount.saving.stored_model import StoredModel
    from tfcount.training.task import Task


@dataclasses.dataclass(frozen=True)
class Kind:
    """One kind of model. Its classes are imported when they are needed, so that early errors need no TensorFlow.

    Attributes:
        package: The folder with the modules `config`, `model` and `task`.
        name: The model's class. With "Config" and "Task" after it, it names the other two.
        base_configs: The first of these that exists gives the values that a user's config leaves out.
        marker: The key that tells this kind's configs from those of its task's other kinds. One kind needs none.
        second_marker: A further key that its configs have, where another kind has the same `marker`.
    """

    task: str
    package: str
    name: str
    base_configs: tuple[str, ...]
    marker: str = ""
    second_marker: str = ""

    @property
    def markers(self) -> list[str]:
        return [key for key in (self.marker, self.second_marker) if key]

    @property
    def config_class(self) -> type[Config]:
        return pkgutil.resolve_name(f"{self.package}.config:{self.name}Config")

    @property
    def model_class(self) -> type["StoredModel[Any]"]:
        startup.import_tensorflow()
        return pkgutil.resolve_name(f"{self.package}.model:{self.name}")

    @property
    def task_class(self) -> type["Task[Any, Any]"]:
        startup.import_tensorflow()
        return pkgutil.resolve_name(f"{self.package}.task:{self.name}Task")


KINDS = [
    Kind(COUNTING, "tfcount.counting.by_subject", "SubjectCounter", ("counter_v1",)),
    Kind(COUNTING, "tfcount.counting.by_view", "ViewCounter", ("counter",), "view_regions"),
    Kind(COUNTING, "tfcount.counting.by_view.lessons", "TaughtCounter", ("lessons",), "lesson_units"),
    Kind(COUNTING, "tfcount.counting.by_question", "QuestionCounter", ("howmany_{head}", "howmany_softcount"), "head"),
    Kind(COUNTING, "tfcount.counting.by_subject.any_head", "AnyHeadCounter", ("counter_heads",), "head", "prompts"),
    Kind(CAPTIONING, "tfcount.captioning", "Captioner", ("captioner_flickr8k",)),
]
DEFAULT_NAMES = {COUNTING: "counter", CAPTIONING: "captioner"}  # Each task's shipped model, and its config


def find(task: str, keys: Collection[str]) -> Kind:
    """Returns the kind that a config with these keys is for. Stored folders and users' configs name none."""
    fitting = [kind for kind in KINDS if kind.task == task and all(key in keys for key in kind.markers)]
    return fitting[-1]


def of(config: Config) -> Kind:
    return next(kind for kind in KINDS if kind.config_class is type(config))
