"""Lists the photographs that the shipped captioner trains on, among those of a COCO captions file.

    python tools/coco_caption_split.py CAPTIONS.json INSTANCES.json NUMBER FOLDER

It writes three lists for `prepare --split`. Photographs with five captions go to `tuning.txt`, 400 of them, and to
`several.txt`. `train.txt` has the latter, and then those with the rarest classes, up to NUMBER in all.
"""

import collections
import sys
from pathlib import Path

from tfcount.formats import captions
from tfcount.formats.boxes.reader import read_objects
from tfcount.training.hold_out import split_hash

TUNING = 400


def main(captions_file: str, instances_file: str, number: str, folder: str) -> None:
    images, _ = captions.by_image(captions.read_entries(Path(captions_file)))
    classes = {name: {thing.text for thing in things} for name, things in read_objects(Path(instances_file))[0].items()}
    uses = collections.Counter(name for own in classes.values() for name in own)
    several = sorted((image.image for image in images if len(image.captions) >= 5), key=split_hash)

    def priority(name: str) -> float:
        """Is a draw in which a photograph's chance goes with the inverse root of how common its rarest class is."""
        rarest = min((uses[own] for own in classes.get(name, ())), default=max(uses.values()))
        return split_hash(name) * rarest**0.5 * (2 if "person" in classes.get(name, ()) else 1)

    others = sorted((image.image for image in images if len(image.captions) < 5), key=priority)
    lists = {
        "tuning": several[:TUNING],
        "several": several[TUNING:],
        "train": (several[TUNING:] + others)[: int(number)],
    }
    for name, listed in lists.items():
        Path(folder, f"{name}.txt").write_text("\n".join(listed) + "\n", encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 5 else __doc__)
