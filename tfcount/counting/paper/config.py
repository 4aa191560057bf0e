"""The config keys of a `PaperCounter`."""

import dataclasses
from typing import Any, Literal

from tfcount.configuration.schema import (
    AT_LEAST_1,
    NOT_EMPTY,
    NOT_NEGATIVE,
    UP_TO_1,
    Config,
    DecaySchedule,
    Range,
    Role,
    key,
)
from tfcount.counting.config import NEGATIVE_CLASSES, CounterConfig, DetectorConfig
from tfcount.errors import TfcountError

BLIND_HEADS, IRLC_HEADS = ("guess1", "lstm"), ("irlc", "irlc_v1")
BUILT_IN_HEADS = (*BLIND_HEADS, "softcount", "updown", *IRLC_HEADS)

_ARGUMENTS = Range("arguments by name", lambda options: all(name.isidentifier() for name in options))


@dataclasses.dataclass(kw_only=True)
class PaperConfig(CounterConfig):
    kind, model_path = "paper_counter", "tfcount.counting.paper.model:PaperCounter"

    front_end: Literal["question", "subject"] = key("What makes the regions and reads the question.", role=Role.WEIGHTS)
    head: str = key(f"{', '.join(BUILT_IN_HEADS)}, or a layer's registered name.", role=Role.WEIGHTS)
    head_options: dict[str, Any] = key("Further arguments for a layer of your own.", _ARGUMENTS, Role.WEIGHTS)
    samples: int = key("How many counts IRLC's self-critical loss samples per example.", AT_LEAST_1)
    interaction_units: int = key("The width of IRLC's interaction MLP.", AT_LEAST_1, Role.WEIGHTS)
    entropy_weight: float = key("The reward for IRLC's exploration.", NOT_NEGATIVE)
    interaction_weight: float = key("The penalty that keeps IRLC's interactions sparse.", NOT_NEGATIVE)

    @property
    def is_blind(self) -> bool:
        return self.head in BLIND_HEADS

    @property
    def counts_in_steps(self) -> bool:
        return self.head in IRLC_HEADS


@dataclasses.dataclass(kw_only=True)
class QuestionConfig(PaperConfig, DecaySchedule):
    task_path, has_vocabulary, needs_subject = "tfcount.counting.paper.question_task:QuestionTask", True, False

    proposal_classes: tuple[str, ...] = key("Proposals are the patches most like one of these.", NOT_EMPTY, Role.MODEL)
    proposal_overlap: float = key(
        "A patch comes last if its IoU with a likelier one is above this. 1 leaves duplicates in.", UP_TO_1, Role.MODEL
    )
    word_vectors: str = key("A GloVe file to start the embeddings from. Without one they start at random.")
    embedding_units: int = key("The width of the word embeddings.", AT_LEAST_1, Role.WEIGHTS)
    lstm_units: int = key("The width of the question's LSTM.", AT_LEAST_1, Role.WEIGHTS)
    max_words: int = key("How many of a question's words are read.", AT_LEAST_1, Role.MODEL)
    fusion: Literal["concat", "product"] = key("How the scorer joins a region and the question.", role=Role.WEIGHTS)
    grounding_weight: float = key("The weight of the caption grounding loss.", NOT_NEGATIVE)
    grounding_images: int = key("How many of a batch's images caption grounding uses.", AT_LEAST_1)
    captions_per_image: int = key("How many region descriptions grounding draws from an image.", AT_LEAST_1)

    def why_ignored(self, subject: str) -> str:
        return f"this model reads {self.max_words} words"

    def inherited(self, start: Config) -> dict[str, Any]:
        """The backbone is left out, since feature files use none. The records' features are compared instead."""
        return {name: value for name, value in super().inherited(start).items() if not name.startswith("backbone")}

    def complete(self) -> None:
        if self.head == "irlc_v1":
            raise TfcountError("The head irlc_v1 needs a subject's regions. Train it with --config=counter_heads.")


@dataclasses.dataclass(kw_only=True)
class SubjectConfig(PaperConfig, DetectorConfig):
    task_path = "tfcount.counting.paper.subject_task:SubjectTask"

    rival_classes: tuple[str, ...] = key(NEGATIVE_CLASSES, NOT_EMPTY, Role.WEIGHTS)
    projection_units: int = key("The width that features and the query are projected to.", AT_LEAST_1, Role.WEIGHTS)
    count_weight: float = key("The weight of the head's own loss where a count is the only label.", NOT_NEGATIVE)
    apart_weight: float = key("The penalty on IRLC's interactions between regions that do not touch.", NOT_NEGATIVE)
    box_weight: float = key("The weight of IRLC's box loss, which is added where there are boxes.", NOT_NEGATIVE)
    pick_weight: float = key("How much more a missed box costs than a wrong one, in the box loss.", NOT_NEGATIVE)

    def complete(self) -> None:
        if self.is_blind:
            raise TfcountError(f"The head {self.head} looks at no regions. Train it with --config=howmany_{self.head}.")
        if (self.box_weight or self.apart_weight) and not self.counts_in_steps:
            raise TfcountError(f"box_weight and apart_weight are for IRLC, and must be 0 for the head {self.head}.")
