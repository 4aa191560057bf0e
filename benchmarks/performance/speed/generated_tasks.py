"""The tasks that `tfcount train` would build, on generated records."""

from pathlib import Path
from typing import Any

from benchmarks.performance.speed import generated_records
from tfcount import configuration
from tfcount.captioning.task import CaptionerTask
from tfcount.counting.paper.question_task import QuestionTask
from tfcount.counting.tiled.task import TiledTask
from tfcount.training.task import Inputs


def make(case: str, folder: Path, overrides: dict[str, Any]) -> Any:
    if case == "irlc":
        config = configuration.load("howmany_irlc_no_grounding", overrides)
        records = [generated_records.proposals(folder / "records", config, width=2048, vocabulary_size=9000)]
        return QuestionTask(Inputs(config, records, records))
    if case == "counter":
        config = configuration.load("counter", overrides)
        records = [generated_records.patches(folder / "records", config)]
        (task := TiledTask(Inputs(config, records, records))).fill_cache(folder / "cache")
        return task
    config = configuration.load("coco_grid", {"pretrained": "False", "min_word_count": "1", **overrides})
    shapes = {"feature_map": (14, 14, 512), "image_code": (4096,)}
    records = [generated_records.captions(folder / "records", config, shapes, 9000 - 2)]
    return CaptionerTask(Inputs(config, records, records))
