"""Writes small files in the layouts of VQA, Visual Genome and bottom-up features."""

import base64
import json
import zipfile

import numpy as np
from PIL import ExifTags, Image


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_photograph(path, size=(200, 100), orientation=1):
    """`size` is that of the pixels as they are stored."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size).save(path, exif=exif)


def zip_up(path):
    with zipfile.ZipFile(path.with_name(f"{path.name}.zip"), "w") as archive:
        archive.write(path, path.name)
    path.unlink()
    return path.with_name(f"{path.name}.zip")


def write_vqa(folder, subset, rows):
    """Each row is a question's id, its image's id, its text and its label. Most of the ten answers are another."""
    questions = [{"question_id": key, "image_id": image, "question": text} for key, image, text, _ in rows]
    annotations = [
        {
            "question_id": key,
            "image_id": image,
            "multiple_choice_answer": label,
            "answers": [{"answer": answer} for answer in ["19"] * 8 + [label] * 2],
        }
        for key, image, _, label in rows
    ]
    return (
        write_json(folder / f"v2_OpenEnded_mscoco_{subset}_questions.json", {"info": {}, "questions": questions}),
        write_json(folder / f"v2_mscoco_{subset}_annotations.json", {"info": {}, "annotations": annotations}),
    )


def write_genome(folder, version, coco_ids, pairs=(), regions=()):
    """Images of 200 by 100. A pair is (id, image, question, answer), and a region (image, phrase, box)."""
    image_key, pair_key = ("id", "id") if version == "1.0" else ("image_id", "qa_id")
    images = [{image_key: key, "coco_id": coco_id, "width": 200, "height": 100} for key, coco_id in coco_ids.items()]
    write_json(folder / "image_data.json", images)
    qas, phrases = ({key: [] for key in coco_ids} for _ in range(2))
    for key, image, question, answer in pairs:
        qas[image].append({pair_key: key, "question": question, "answer": answer})
    for image, phrase, box in regions:
        phrases[image].append({"phrase": phrase, **dict(zip(("x", "y", "width", "height"), box, strict=True))})
    write_json(folder / "question_answers.json", [{"id": key, "qas": own} for key, own in qas.items()])
    return write_json(folder / "region_descriptions.json", [{"id": k, "regions": own} for k, own in phrases.items()])


def tsv_row(name, features, boxes, size=(200, 100)):
    arrays = (base64.b64encode(np.asarray(values, "<f4").tobytes()).decode() for values in (boxes, features))
    return "\t".join([*map(str, (name, *size, len(boxes))), *arrays])


def random_regions(seed, number=3, width=6):
    """Features that float16 holds exactly, and boxes in an image of 200 by 100."""
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 50, (number, 2))
    return random.integers(9, size=(number, width)) / 4, np.hstack([corners, corners + 40])
