"""How a config key is declared, and the keys that every kind of model has. The values are in `configs/`."""

import dataclasses
import enum
import functools
import math
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from tfcount.errors import TfcountError

COUNTING, CAPTIONING = "counting", "captioning"

Precision = Literal["auto", "float32", "int8", "bfloat16", "float16"]
PRECISIONS = typing.get_args(Precision)

_TYPE_NAMES = {str: "text", bool: "True or False", int: "a whole number", float: "a number", tuple: "a list of strings"}


class Role(enum.Enum):
    WEIGHTS = "Stored weights only make sense with it, so `--init_from` needs the same value."
    MODEL = "A trained model reads it."
    TRAINING = "Only `prepare` and `train` read it."
    RUN = "It may change when a run is resumed."


class Range(NamedTuple):
    description: str
    holds: Callable[[Any], bool]


ANY = Range("", lambda value: True)
AT_LEAST_1 = Range("at least 1", lambda value: value >= 1)
NOT_NEGATIVE = Range("0 or more", lambda value: value >= 0)
POSITIVE = Range("above 0", lambda value: value > 0)
SHARE = Range("at least 0 and below 1", lambda value: 0 <= value < 1)
UP_TO_1 = Range("above 0 and at most 1", lambda value: 0 < value <= 1)
NOT_EMPTY = Range("one or more strings", bool)


def between(lowest: int, highest: int) -> Range:
    return Range(f"from {lowest} to {highest}", lambda value: lowest <= value <= highest)


class PrecisionError(TfcountError, ValueError):
    """A precision is none of `PRECISIONS`."""


def check_precision(precision: str | None, name: str = "precision") -> None:
    if precision is not None and precision not in PRECISIONS:
        raise PrecisionError(f"{name} must be one of {', '.join(PRECISIONS)}, not {precision!r}.")


def key(meaning: str, within: Range = ANY, role: Role = Role.TRAINING) -> Any:
    """Declares a config's key. A new one also needs its earlier value in `saving/migrations.py`."""
    return dataclasses.field(metadata={"meaning": meaning, "within": within, "role": role})


@dataclasses.dataclass(frozen=True)
class Key:
    """A declared key."""

    type: Any
    meaning: str
    within: Range
    role: Role

    @property
    def values(self) -> str:
        """Says in words what type of value the key takes."""
        if (origin := typing.get_origin(self.type) or self.type) is Literal:
            return f"one of {', '.join(typing.get_args(self.type))}"
        return "a list of whole numbers" if self.type == tuple[int, ...] else _TYPE_NAMES.get(origin, "a dict")

    def convert(self, value: Any, where: str) -> Any:
        """Gives `value` the key's type, where that loses nothing, and checks its range."""
        try:
            converted = msgspec.convert(msgspec.to_builtins(value, enc_hook=_number), self.type, strict=False)
        except (msgspec.ValidationError, TypeError):
            converted = math.nan
        if isinstance(converted, float) and not math.isfinite(converted):
            raise TfcountError(f"{where} must be {self.values}, not {value!r}.")
        if not self.within.holds(converted):
            raise TfcountError(f"{where} must be {self.within.description}, not {value!r}.")
        return converted


def _number(value: Any) -> float:
    """A config file may compute a value with NumPy."""
    return float(value)


@dataclasses.dataclass(kw_only=True)
class Config(Mapping[str, Any]):
    """The keys of every kind of model. As a mapping, a config also has `task` and `kind`.

    `model_path` and `task_path` name the classes that build and train the model, as "module:Class".
    """

    task: ClassVar[str] = ""
    kind: ClassVar[str]
    model_path: ClassVar[str]
    task_path: ClassVar[str]
    has_vocabulary: ClassVar[bool] = False

    backbone: str = key("The pretrained network, by its Hugging Face id or its folder.", role=Role.WEIGHTS)
    backbone_revision: str = key("The backbone's commit. Empty means the tested one, if any.", role=Role.WEIGHTS)
    backbone_precision: Precision = key("What the backbone multiplies in. `auto` is the quickest.", role=Role.MODEL)
    image_size: int = key("The side, in pixels, that a photograph is squeezed to.", AT_LEAST_1, Role.MODEL)
    num_regions: int = key("How many regions the head gets.", AT_LEAST_1, Role.MODEL)
    units: int = key("The width of the scorer, or of the decoder.", AT_LEAST_1, Role.WEIGHTS)
    dropout: float = key("The head's dropout rate.", SHARE, Role.MODEL)
    dev_share: float = key("The share of images set aside when there is no `--dev`.", SHARE)
    batch_size: int = key("The questions, or a captioner's images, in a step on all devices together.", AT_LEAST_1)
    learning_rate: float = key("AdamW's peak rate.", POSITIVE)
    weight_decay: float = key("AdamW's weight decay.", NOT_NEGATIVE)
    clip_norm: float = key("The largest global norm of the gradient. 0 does not clip.", NOT_NEGATIVE)
    max_steps: int = key("The length of the run.", AT_LEAST_1, Role.RUN)
    checkpoint_steps: int = key("How often a checkpoint is saved and dev is scored.", AT_LEAST_1, Role.RUN)
    patience: int = key("Stop after this many dev scores without a new best. 0 never does.", NOT_NEGATIVE, Role.RUN)
    xla: bool = key("Whether XLA compiles the train step.", role=Role.RUN)
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = key("What the train step computes in.")
    seed: int = key("Seeds the first weights, the batches and all sampling.", between(0, 2**31 - 1))

    @classmethod
    @functools.cache
    def schema(cls) -> dict[str, Key]:
        return {field.name: Key(field.type, **field.metadata) for field in dataclasses.fields(cls)}

    @property
    def wanted_precision(self) -> str:
        return self.backbone_precision

    def computing_in(self, precision: Any) -> Self:
        """Returns a copy whose `wanted_precision` is this."""
        return dataclasses.replace(self, backbone_precision=precision)

    def with_role(self, *roles: Role) -> dict[str, Any]:
        """Returns the values of the keys that have one of these roles."""
        return {name: self[name] for name, declared in self.schema().items() if declared.role in roles}

    @classmethod
    def starts_from(cls) -> type["Config"]:
        """Returns the class of the configs whose models training can start from."""
        return cls

    def inherited(self, start: "Config") -> dict[str, Any]:
        """Returns the values that this config must have, for training to start from a model with that one."""
        return start.with_role(Role.WEIGHTS)

    def complete(self) -> None:
        """Settles what depends on several keys, or on the working folder, once a user's config has been read."""

    def to_dict(self) -> dict[str, Any]:
        return dict(self)

    def __getitem__(self, name: str) -> Any:
        return {"task": self.task, "kind": self.kind, **vars(self)}[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(["task", "kind", *self.schema()]))

    def __len__(self) -> int:
        return len(self.schema()) + 2


@dataclasses.dataclass(kw_only=True)
class CosineSchedule(Config):
    """A config whose learning rate warms up, and then falls along a cosine."""

    warmup_steps: int = key("The steps in which the rate rises from a tenth of its peak.", NOT_NEGATIVE)


@dataclasses.dataclass(kw_only=True)
class DecaySchedule(Config):
    """A config whose learning rate is multiplied by a constant, again and again."""

    schedule: Literal["plateau", "exponential"] = key("Whether the rate decays on a plateau, or at every step.")
    decay: float = key("What the rate is multiplied by.", UP_TO_1)
    plateau_steps: int = key("A plateau is this many steps without a better training accuracy.", AT_LEAST_1)
