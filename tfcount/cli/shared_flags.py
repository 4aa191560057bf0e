"""The flags that several verbs have."""

from absl import flags

from tfcount.captioning.config import MAX_BEAM, MAX_LENGTH_PENALTY
from tfcount.configuration.schema import PRECISIONS
from tfcount.counting.config import CounterConfig, parse_zoom
from tfcount.errors import UsageError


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


def define_precision(flag_values: flags.FlagValues, default: str | None = None, owner: str = "model") -> None:
    text = (
        "What the backbone multiplies in: auto for this machine's quickest, float32 for the same answers on every "
        "machine, int8, bfloat16 or float16. Default: " + (f"{default}." if default else f"the {owner}'s.")
    )
    flags.DEFINE_enum("precision", default, PRECISIONS, text, flag_values=flag_values)


def define_boxes(flag_values: flags.FlagValues) -> None:
    text = "A COCO instances file, a YOLO folder or its data.yaml, or a folder of Pascal VOC files."
    flags.DEFINE_string("annotations", None, text, flag_values=flag_values)
    text = "Count each COCO entry with iscrowd as one object, as CVAT's masks need."
    flags.DEFINE_bool("count_crowds", False, text, flag_values=flag_values)


def define_import(flag_values: flags.FlagValues) -> None:
    text = "A Python module or .py file that registers a counting head of your own. It is run. Repeat it for more."
    flags.DEFINE_multi_string("import", [], text, flag_values=flag_values)


def define_search(flag_values: flags.FlagValues) -> None:
    """Defines the flags for how a captioner writes."""
    text = "A further captioner, whose word probabilities are averaged with --model's. Repeat it for more."
    flags.DEFINE_multi_string("ensemble", [], text, flag_values=flag_values)
    text = "The width of the beam search. 1 is greedy. Default: the model's."
    flags.DEFINE_integer("beam", None, text, 1, MAX_BEAM, flag_values=flag_values)
    text = "Rank captions by log p / length ** this. Higher gives longer ones. Default: the model's."
    flags.DEFINE_float("length_penalty", None, text, flag_values=flag_values)
    flags.register_validator(
        "length_penalty",
        lambda value: 0 <= (value or 0) <= MAX_LENGTH_PENALTY,
        f"must be from 0 to {MAX_LENGTH_PENALTY}",
        flag_values,
    )


def define_proposals(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "proposals",
        None,
        "For a captioner on object proposals: a JSON Lines file with each image and its boxes. Default: EdgeBoxes.",
        flag_values=flag_values,
    )


def define_zoom(flag_values: flags.FlagValues) -> None:
    text = "auto (the default) looks closer where objects are small or many, off never does, and N cuts N by N parts."
    flags.DEFINE_string("zoom", "auto", text, flag_values=flag_values)


def check_zoom(zoom: str, config: CounterConfig | None = None) -> None:
    try:
        parse_zoom(zoom, config)
    except ValueError as error:
        raise UsageError(f"--{error}") from None
