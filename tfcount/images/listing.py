"""Tells a folder's photographs from the rest that lies in it, by their names."""

import logging
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfcount.images import file_kinds
from tfcount.images.decode import is_named_like_an_image
from tfcount.io import paths
from tfcount.wording import quantity

# Where file servers, systems and photo programs keep their thumbnails and their bins
_SYSTEM_FOLDERS = {
    *"@eadir #recycle #snapshot @recycle @recently-snapshot @__thumb @transcode @tmp @sharebin $recycle.bin".split(),
    *("recycler", "__macosx", "lost+found", "system volume information", "network trash folder", "~snapshot"),
    *("trashbox", "recycle bin", "recycled"),
}
_SYSTEM_ENDINGS = (".lrdata", ".photoslibrary")
_QUOTED = 3

_log = logging.getLogger(__name__)


class SortedOut(NamedTuple):
    photographs: list[str]
    raw: list[str]
    unread: list[str]  # Other pictures in a format that is not read
    videos: list[str]
    others: list[str]

    def summary(self) -> str:
        """Says in a line what is left out, or is ""."""
        kinds = {
            "RAW file": self.raw,
            "unsupported image": self.unread,
            "video": self.videos,
            "other file": self.others,
        }
        parts = [
            f"{quantity(len(own), what)} ({', '.join(own[:_QUOTED])}{', ...' * (len(own) > _QUOTED)})"
            for what, own in kinds.items()
            if own
        ]
        return f"Left out {'; '.join(parts)}." if parts else ""


def is_hidden(name: str) -> bool:
    """Takes a relative path with forward slashes."""
    *folders, file = name.lower().split("/")
    is_system = any(own in _SYSTEM_FOLDERS or own.endswith(_SYSTEM_ENDINGS) or own[:1] == "." for own in folders)
    return is_system or file.startswith(".")


def sort_out(names: Iterable[str]) -> SortedOut:
    found = SortedOut([], [], [], [], [])
    by_suffix = ((file_kinds.RAW, found.raw), (file_kinds.UNREAD, found.unread), (file_kinds.VIDEOS, found.videos))
    for name in sorted((own for own in names if not is_hidden(own)), key=lambda own: own.split("/")):
        suffix = posixpath.splitext(name)[1].lower()
        if is_named_like_an_image(name):
            found.photographs.append(name)
        else:
            next((names for suffixes, names in by_suffix if suffix in suffixes), found.others).append(name)
    return found


def list_images(folder: Path) -> list[Path]:
    """Lists the photographs at any depth, sorted. It warns of pictures and videos that it leaves out."""
    found = sort_out(paths.files_under(folder, bool))
    if summary := found._replace(others=[]).summary():
        _log.warning("%s: %s Save them as JPEG.", folder, summary)
    return [folder / name for name in found.photographs]
