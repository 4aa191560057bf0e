"""A verb's own absl flags, and those that several verbs have."""

from typing import Any

from absl import flags

from tfcount.captioning.config import MAX_BEAM, MAX_LENGTH_PENALTY
from tfcount.configuration.schema import PRECISIONS

_SHARED = {
    "annotations": "A COCO annotations file, whose ids the results in --output=FILE.json take. Default: COCO's own.",
    "backbone_dir": "A folder with the backbone's files, which are then not fetched. Default: $TFCOUNT_BACKBONE_DIR.",
    "config": 'A config\'s name, such as "counter", or its file. Change a value with --config.KEY=VALUE.',
    "proposals": "For a captioner on object proposals: a JSON Lines file of images and boxes. Default: EdgeBoxes.",
    "split": "The split to use, `all`, or a file that lists images. Default: all but dev and test splits.",
}


class VerbFlags(flags.FlagValues):
    """Each verb has its own, since their names clash."""

    def text(self, name: str, meaning: str = "", default: str | None = None) -> None:
        """Without a `meaning`, it is the shared flag of that name."""
        flags.DEFINE_string(name, default, meaning or _SHARED[name], self)

    def texts(self, name: str, meaning: str) -> None:
        flags.DEFINE_multi_string(name, [], meaning, self)

    def switch(self, name: str, meaning: str) -> None:
        flags.DEFINE_bool(name, False, meaning, self)

    def number(self, name: str, meaning: str, low: int, high: int | None = None, default: int | None = None) -> None:
        flags.DEFINE_integer(name, default, meaning, low, high, self)

    def define_backbone(self, precision: str | None = None, owner: str = "model") -> None:
        meaning = (
            "What the backbone multiplies in: auto for this machine's quickest, float32 for the same answers on every "
            "machine, int8, bfloat16 or float16. Default: " + (f"{precision}." if precision else f"the {owner}'s.")
        )
        flags.DEFINE_enum("precision", precision, PRECISIONS, meaning, self)
        self.text("backbone_dir")

    def define_boxes(self) -> None:
        self.text("annotations", "A COCO instances file, a YOLO folder or its data.yaml, or a Pascal VOC folder.")
        self.switch("count_crowds", "Count each COCO entry with iscrowd as one object, as CVAT's masks need.")

    def define_import(self) -> None:
        self.texts("import", "A Python module or .py file to run, which registers a head of yours. Repeat it for more.")

    def define_search(self) -> None:
        self.texts("ensemble", "A captioner whose word probabilities are averaged with --model's. Repeat it for more.")
        self.number("beam", "The width of the beam search. 1 is greedy. Default: the model's.", 1, MAX_BEAM)
        meaning = "Rank captions by log p / length ** this. Higher gives longer ones. Default: the model's."
        flags.DEFINE_float("length_penalty", None, meaning, flag_values=self)
        limits = f"must be from 0 to {MAX_LENGTH_PENALTY}"
        flags.register_validator("length_penalty", lambda value: 0 <= (value or 0) <= MAX_LENGTH_PENALTY, limits, self)

    def define_zoom(self) -> None:
        meaning = "auto (the default) cuts tiles where objects are small or many, off never does, and N cuts N by N."
        self.text("zoom", meaning, "auto")

    def as_arguments(self, without: str = "") -> dict[str, Any]:
        """Returns the flags as the arguments of the verb's function. `--import` has been dealt with by then."""
        return {name: self[name].value for name in self if name not in ("import", *without.split())}
