"""What one process does at a time. Each job goes on from where it was interrupted, or returns if it is done."""

import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

import tfcount
from benchmarks.papers.captioning_paper.design import RUNS, TRIALS
from tfcount import startup


def start_process() -> None:
    """These steps are too small to share among cores, so each process keeps to one."""
    os.environ.update(dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"), "1"))
    os.environ["TQDM_DISABLE"] = "1"
    logging.basicConfig(level=logging.WARNING)
    startup.is_command_line = True
    startup.import_tensorflow()


def train(name: str, work: Path, steps: int, overrides: Mapping[str, str]) -> str:
    began, start = time.process_time(), RUNS[name].start
    records = {split: work / "records" / split for split in ("train", "dev")}
    config, init_from = RUNS[name].load(steps, overrides), start and work / "runs" / start
    tfcount.train(config, **records, workdir=work / "runs" / name, init_from=init_from)
    return f"Trained {name} in {(time.process_time() - began) / 60:.1f} min of CPU time."


def caption_dev(name: str, work: Path) -> str:
    from tfcount.captioning import caption_records
    from tfcount.captioning.ensemble import Ensemble, open_members
    from tfcount.captioning.evaluation import caption_files, evaluator
    from tfcount.models import Captioner
    from tfcount.records.record_folder import RecordFolder
    from tfcount.training.workdir import Workdir

    trial, output = TRIALS[name], work / "captions" / f"{name}.json"
    if not output.exists():
        records, members = RecordFolder.open(work / "records/dev"), []
        for folder in open_members([work / "runs" / run for run in trial.runs]):
            # No weight depends on the number of regions.
            folder.config.num_regions = trial.num_regions or folder.config.num_regions
            members.append(folder.load(Captioner))
            # The last step and not the best, so that a second stage that does harm shows it
            Workdir(folder.path.parent).restore_checkpoint(members[-1].stored_weights())
        from_pixels, total = not evaluator.can_use_features(members, [records]), records.manifest["num_images"]
        written = evaluator.write_captions(
            Ensemble(members), caption_records.read(records), total, from_pixels, trial.beam
        )
        caption_files.write(output, written)
    return f"Captioned dev with {name}."
