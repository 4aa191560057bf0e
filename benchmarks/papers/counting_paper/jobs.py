"""Trains and scores one model. Each job goes on from where it was interrupted, or returns if it is done."""

import dataclasses
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import tfcount
from benchmarks.papers.counting_paper import design
from benchmarks.papers.counting_paper.design import MODELS, SETTINGS
from tfcount.counting.paper.config import BLIND_HEADS
from tfcount.formats import word_vectors
from tfcount.io import storage


@dataclasses.dataclass(frozen=True)
class Study:
    """What all runs share. `parts` names the training records, and `boxes` is dev's file of instances."""

    work: Path
    parts: Sequence[str]
    boxes: Path
    vectors: Path
    steps: int
    overrides: Mapping[str, str]

    def train(self, name: str, seed: int, setting: str) -> str:
        model, output = MODELS[name], design.result_file(self.work, name, setting, seed, "aside")
        (vector,) = word_vectors.read(self.vectors, ["many"]).values()
        words = {"word_vectors": str(self.vectors), "embedding_units": len(vector)}
        config, began = model.load(self.steps, words | self.overrides, setting, seed), time.process_time()
        run = {"config": config.to_dict(), "parts": self.parts}
        if not output.exists() or json.loads(output.read_bytes())["run"] != json.loads(json.dumps(run)):
            design.result_file(self.work, name, setting, seed, "dev").unlink(missing_ok=True)
            records = [self.work / model.records / part for part in self.parts]
            workdir = design.workdir(self.work, name, setting, seed)
            trained = tfcount.train(config, train=records, workdir=workdir, cache=self.work / "cache")
            _write(output, {**trained.best, "best_step": trained.best_step, "run": run})
        found, minutes = self.result(name, seed, "aside", setting), (time.process_time() - began) / 60
        return (
            f"Trained {name} ({setting}, seed {seed}) in {minutes:.1f} min of CPU time: "
            f"{found['score']:.1f} on the photographs set aside, at step {found['best_step']}."
        )

    def setting_of(self, name: str) -> str:
        return max(SETTINGS, key=lambda own: self.result(MODELS[name].tuned_as or name, 0, "aside", own)["score"])

    def train_and_score(self, name: str, seed: int) -> str:
        """Writes the answer to each dev question, and the scores."""
        from tfcount.counting.evaluation import evaluator
        from tfcount.counting.evaluation.probe import Probe
        from tfcount.records.record_folder import RecordFolder

        line = self.train(name, seed, setting := self.setting_of(name))
        if not (output := design.result_file(self.work, name, setting, seed, "dev")).exists():
            records = RecordFolder.open(self.work / MODELS[name].records / "dev")
            probe = None if MODELS[name].head in BLIND_HEADS else Probe(self.boxes, self.vectors, records.images())
            workdir = design.workdir(self.work, name, setting, seed)
            (found,) = evaluator.evaluate([str(workdir)], [records], probe=probe)
            rows = [(row.question.image, row.question.count, row.answer and row.answer.count) for row in found.answered]
            _write(output, {**found.scores, "rows": rows})
        return f"{line} Scored it on dev."

    def result(self, name: str, seed: int, split: str = "dev", setting: str | None = None) -> dict:
        file = design.result_file(self.work, name, setting or self.setting_of(name), seed, split)
        return json.loads(file.read_bytes())


def _write(path: Path, values: Mapping) -> None:
    path.parent.mkdir(exist_ok=True)
    storage.write_json(path, values)
