"""Puts counted objects together as a whole COCO data set, which labelling tools open."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcount.errors import TfcountError


class CocoDataset:
    """Ids count from 1. An image or a category that has no object is listed too."""

    def __init__(self) -> None:
        self._images, self._categories = dict[str, dict[str, Any]](), dict[str, int]()
        self._annotations, self._written = list[dict[str, Any]](), set[tuple[str, str]]()

    def add(self, name: str, size: Sequence[int], kinds: Sequence[str], row: Mapping[str, Any], **notes: Any) -> None:
        """Takes a count's `boxes`, `labels` and `scores`. A kind that the image has already is not added again."""
        entry = {"id": len(self._images) + 1, "file_name": name, "width": size[0], "height": size[1], **notes}
        image, new = self._images.setdefault(name, entry), {own for own in kinds if (name, own) not in self._written}
        for kind in kinds:
            self._categories.setdefault(kind, len(self._categories) + 1)
            self._written.add((name, kind))
        for (x0, y0, x1, y1), label, score in zip(row["boxes"], row["labels"], row["scores"], strict=True):
            if label in new:
                ids = {
                    "id": len(self._annotations) + 1,
                    "image_id": image["id"],
                    "category_id": self._categories[label],
                }
                shape = {"bbox": [round(own, 2) for own in (x0, y0, x1 - x0, y1 - y0)], "segmentation": []}
                rest = {"area": round((x1 - x0) * (y1 - y0), 2), "iscrowd": 0}
                self._annotations.append(ids | shape | rest | ({} if score is None else {"score": score}))

    def text(self) -> str:
        content = {
            "info": {"description": "Counted with tfcount"},
            "licenses": [],
            "categories": [{"id": id, "name": name, "supercategory": ""} for name, id in self._categories.items()],
            "images": list(self._images.values()),
            "annotations": self._annotations,
        }
        return json.dumps(content) + "\n"


class CountedDataset:
    """Makes one of the rows of `count`. Their images are relative to `start`, and its file names to `folder`."""

    def __init__(self, start: Path, folder: Path, size_of: Callable[[str], Any]) -> None:
        self._start, self._folder, self._size_of, self._dataset = start, folder, size_of, CocoDataset()
        self.text = self._dataset.text

    def add(self, row: dict[str, Any]) -> None:
        from tfcount.text import whole_question  # Slow to import

        if len(row["boxes"]) != row["count"]:
            raise TfcountError("A COCO data set needs a box for each object, and this model picks none.")
        names = whole_question.class_names(row["question"]) if "labels" in row else {row["subject"]: row["subject"]}
        labels = [names[label] for label in row.get("labels") or [row["subject"]] * row["count"]]
        name = Path(os.path.relpath(self._start / row["image"], self._folder)).as_posix()
        self._dataset.add(name, self._size_of(row["image"]), list(names.values()), row | {"labels": labels})
