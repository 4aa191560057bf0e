"""The config keys of a `QuestionCounter`."""

import dataclasses
from typing import Any, ClassVar, Literal

from tfcount.configuration.schema import AT_LEAST_1, NOT_EMPTY, NOT_NEGATIVE, UP_TO_1, DecaySchedule, Role, key
from tfcount.counting.heads.config import HeadConfig


@dataclasses.dataclass(kw_only=True)
class QuestionCounterConfig(HeadConfig, DecaySchedule):
    needs_subject: ClassVar[bool] = False
    learns_from_descriptions: ClassVar[bool] = True

    proposal_classes: tuple[str, ...] = key("Proposals are the patches most like one of these.", NOT_EMPTY, Role.MODEL)
    proposal_overlap: float = key(
        "A patch comes last if its IoU with a likelier one is above this. 1 leaves duplicates in.",
        UP_TO_1,
        Role.MODEL,
        default=1.0,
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

    def inherited(self) -> dict[str, Any]:
        """The backbone is left out, since feature files use none. The records' features are compared instead."""
        return {name: value for name, value in super().inherited().items() if not name.startswith("backbone")}
