"""Finds a backbone's files: in a folder that the user names, in the cache, or on Hugging Face."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from tfcount.backbones import checksums
from tfcount.errors import TfcountError, first_line

FOLDER_VARIABLE = "TFCOUNT_BACKBONE_DIR"

_log = logging.getLogger(__name__)


def fetch(backbone: str, revision: str, files: Sequence[str], folder: Path | None = None) -> Path:
    """Returns a folder that holds `files`. The network is used only when no folder is named and the cache lacks them.

    Args:
        backbone: A Hugging Face model id, or the path of a folder.
        revision: The commit to fetch, so that a model always meets the weights it was trained with.
        files: The files needed.
        folder: A folder to use instead. Defaults to `$TFCOUNT_BACKBONE_DIR`.
    """
    named = named_folder(backbone, files, folder)
    found = named or _download(backbone, revision, files)
    checksums.verify(found, backbone, revision, is_users_own=bool(named))
    return found


def fetch_another(backbone: str, revision: str, files: Sequence[str], folder: Path | None = None) -> Path:
    """Is `fetch` for a model's further backbones. A named folder without a subfolder for this one is the first's."""
    named = folder or os.environ.get(FOLDER_VARIABLE)
    if named and Path(os.path.expanduser(named), Path(backbone).name).is_dir():
        return fetch(backbone, revision, files, folder)
    if _is_path(backbone):
        return fetch(backbone, revision, files, Path(backbone))
    checksums.verify(found := _download(backbone, revision, files, is_first=False), backbone, revision, False)
    return found


def at_hand(backbone: str, revision: str, files: Sequence[str], folder: Path | None = None) -> Path | None:
    """Returns the folder that `fetch` would, unchecked, or None if that needs the network."""
    return named_folder(backbone, files, folder) or _cached(backbone, revision, files)


def _cached(backbone: str, revision: str, files: Sequence[str]) -> Path | None:
    try:
        cached = [huggingface_hub.try_to_load_from_cache(backbone, name, revision=revision or None) for name in files]
    except HFValidationError:
        raise TfcountError(f"{backbone}: no such folder, and not a Hugging Face id, which is OWNER/NAME.") from None
    return Path(str(cached[0])).parent if all(isinstance(path, str) for path in cached) else None


def _download(backbone: str, revision: str, files: Sequence[str], is_first: bool = True) -> Path:
    if cached := _cached(backbone, revision, files):
        return cached
    try:
        # A download retries for half a minute before it gives up. This fails at once when there is no network.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(backbone, files[0], revision=revision or None))
    except HfHubHTTPError as error:
        raise _cannot_fetch(backbone, files, first_line(error), is_first) from error
    except Exception as error:  # The HTTP client's own types
        raise _cannot_fetch(
            backbone, files, "it is not in the cache, and Hugging Face cannot be reached", is_first
        ) from error
    _log.info("Fetching %s from Hugging Face. This happens once.", backbone)
    try:
        paths = [huggingface_hub.hf_hub_download(backbone, name, revision=revision or None) for name in files]
    except Exception as error:  # The same, for a connection that drops part way
        raise _cannot_fetch(backbone, files, first_line(error), is_first) from error
    return Path(paths[0]).parent


def named_folder(backbone: str, files: Sequence[str], folder: Path | None = None) -> Path | None:
    """The folder that the user has named, if any. For several backbones, it has a subfolder named after each."""
    named = folder or os.environ.get(FOLDER_VARIABLE) or (backbone if _is_path(backbone) else None)
    if not named:
        return None
    if not os.path.isdir(named := os.path.expanduser(named)):
        raise TfcountError(f"{named}: no such folder. A backbone's must hold {', '.join(files)}.")
    if (subfolder := Path(named, Path(backbone).name)).is_dir():
        named = subfolder
    if missing := [name for name in files if not Path(named, name).is_file()]:
        raise TfcountError(f"{named}: the backbone's folder lacks {', '.join(missing)}.")
    return Path(named)


def _is_path(backbone: str) -> bool:
    return os.path.isabs(backbone) or backbone.startswith((".", "~")) or os.path.isdir(backbone)


def _cannot_fetch(backbone: str, files: Sequence[str], cause: str, is_first: bool) -> TfcountError:
    place = "a folder and name it" if is_first else f"FOLDER/{Path(backbone).name} and name FOLDER"
    return TfcountError(
        f"Cannot fetch {backbone}: {cause.rstrip('.')}. Run again when online, or put {', '.join(files)} from "
        f"https://huggingface.co/{backbone} in {place} with --backbone_dir or ${FOLDER_VARIABLE}."
    )
