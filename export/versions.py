"""The numbered versions in a folder that TF Serving watches."""

from pathlib import Path

from tfcount.export import serving_files

from tfcount.errors import TfcountError
from tfcount.io import storage

DESCRIPTION = Path(serving_files.EXTRA_ASSETS, "tfcount.json")
GRAPH = "saved_model.pb"  # What loaders know a SavedModel by
_OTHER_PARTS = {"assets", serving_files.EXTRA_ASSETS, "fingerprint.pb", "variables"}


def _versions(output: Path) -> list[str]:
    return [path.name for path in output.glob("*") if path.name.isdecimal()]


def next_version(output: Path) -> Path:
    """Never returns the number of an upload that was cut short. A server that failed to load one does not try again."""
    return output / str(max(map(int, _versions(output)), default=0) + 1)


def check_output(output: Path, task: str) -> None:
    versions, configs = _versions(output), (serving_files.MODELS_CONFIG, serving_files.BATCHING_CONFIG)
    others = [path for path in output.glob("[!.]*") if path.name not in configs]
    if output.is_file() or (others and not any(_may_be_a_saved_model(output / version) for version in versions)):
        raise TfcountError(f"{output}: holds something else. Name a new or empty folder, or one with earlier versions.")
    for version in versions:
        if (file := output / version / DESCRIPTION).exists() and (
            other := storage.read_json(file, dict).get("task")
        ) != task:
            raise TfcountError(
                f"{output}: serves a model for {other}, which a model for {task} would replace. Name another folder."
            )


def _may_be_a_saved_model(folder: Path) -> bool:
    """A part of a SavedModel counts too. A folder of photographs by year, which has numbers for names, does not."""
    names = {path.name for path in folder.glob("[!.]*")}
    return folder.is_dir() and (bool(names & {GRAPH, f"{GRAPH}txt"}) or names <= _OTHER_PARTS)
