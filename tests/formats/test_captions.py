import io
import json

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tfcount import ImageError, TfcountError, configuration
from tfcount.captioning import caption_records
from tfcount.formats import caption_splits, captions
from tfcount.formats.photographs import Photographs
from tfcount.formats.proposal_files import ProposalFile
from tfcount.records.record_folder import RecordFolder

PAIRS = [("a.jpg", 'A dog, "Rex".'), ("a.jpg", "Un café"), ("b.jpg", "Two cats")]
IDS = {"a.jpg": 7, "b.jpg": 9}


def karpathy(splits=("train", "restval"), folder=None):
    images = [
        {"filename": name, "filepath": folder, "imgid": number, "cocoid": IDS[name], "split": split}
        | {"sentences": [{"raw": text} for image, text in PAIRS if image == name]}
        for number, (name, split) in enumerate(zip(IDS, splits, strict=True))
    ]
    return json.dumps({"images": images})


FILES = {
    "coco": json.dumps(
        {
            "images": [{"id": number, "file_name": name} for name, number in IDS.items()],
            "annotations": [
                {"image_id": IDS[name], "caption": text.replace(" ", "\n") + " \n"} for name, text in PAIRS
            ],
        },
        indent=1,
    ),
    "karpathy": karpathy(),
    "flickr": "".join(f"{name}#{number}\t{text}\r\n" for number, (name, text) in enumerate(PAIRS)),
    "csv": 'Image;Caption\na.jpg;"A dog, ""Rex""."\n\na.jpg;Un café\nb.jpg;Two cats\n',
    "csv lists": 'image,caption\na.jpg,"[\'A dog, ""Rex"".\', \'Un café\']"\nb.jpg,"[""Two cats""]"\n',
    "numpy lists": "image\tcaption\na.jpg\t['A dog, \"Rex\".' 'Un café']\nb.jpg\t('Two cats',)\n",
    "flickr30k": 'image_name| comment_number| comment\na.jpg| 0| A dog, "Rex".\na.jpg| 1   Un café\nb.jpg| 0| Two cats',
    "flickr with spaces": "".join(f"{name}#{number} {text}\n" for number, (name, text) in enumerate(PAIRS)),
    "no header": "".join(f"{name}\t{text}\n" for name, text in PAIRS),
    "names as ids": "image_id\tcaption\n" + "".join(f"{name}\t{text}\n" for name, text in PAIRS),
    "numbered": 'filename;caption_1;caption_2\na.jpg;A dog, "Rex".;Un café\nb.jpg;Two cats;\n',
    "line breaks": 'image,caption\na.jpg,"A\ndog, ""Rex""."\na.jpg,Un café\nb.jpg,Two cats\n',
    "hugging face": "\n".join(json.dumps({"file_name": name, "text": text}) for name, text in PAIRS),
    "textcaps": json.dumps({"data": [{"image_path": name, "caption_str": text} for name, text in PAIRS]}),
    "repeated keys": "{" + ", ".join(f'"{name}": {json.dumps(text)}' for name, text in PAIRS) + "}",
    "jsonl": "\n".join(json.dumps({"image": name, "caption": text}) for name, text in PAIRS),
    "lists": json.dumps([{"image": name, "captions": [t for i, t in PAIRS if i == name]} for name in IDS]),
    "object": json.dumps({name: [text for image, text in PAIRS if image == name] for name in IDS}),
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "captions.txt").write_bytes(text.encode(encoding))
    return captions.read_entries(tmp_path / "captions.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_captions(tmp_path, name, encoding):
    entries = read(tmp_path, FILES[name], encoding)
    assert [(entry.image, entry.caption) for entry in entries] == PAIRS
    assert entries[-1].image_id == {"coco": 9, "karpathy": 9, "names as ids": "b.jpg"}.get(name)


def test_a_text_file_beside_each_photograph(tmp_path):
    for name in IDS:
        (tmp_path / name).touch()
        (tmp_path / name).with_suffix(".txt").write_text("\n".join(t for i, t in PAIRS if i == name), "utf-8")
    assert [(entry.image, entry.caption) for entry in captions.read_entries(tmp_path)] == PAIRS


def test_a_table_s_names_are_found_in_another_unicode_form_or_from_another_computer():
    photographs = Photographs(None, ["e\u0301.jpg", "a.jpg", "b.jpg", "c.jpg"])
    listed = ["\xe9.jpg", "/upload/a.jpg", "val/b.jpg", "../1/c.jpg", "../2/c.jpg"]
    assert photographs.locate(listed) == {"\xe9.jpg": "e\u0301.jpg", "/upload/a.jpg": "a.jpg"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        ("a.jpg#0\tA dog\nb.jpg A cat\n", "line 2: expected IMAGE#NUMBER"),
        ("picture,words\na.jpg,A dog\n", "columns image and caption"),
        ("file,text,comment\na.jpg,A dog,ok\n", 'both "text" and "comment" may be the caption'),
        ('image\tcaption\na.jpg\t" A sign\nb.jpg\tA dog\nc.jpg\tIt says stop "', "line 2: .*rows down to line 4"),
        ('a.jpg\t" A sign\nb.jpg\tA dog\nc.jpg\tIt says stop "', "line 1: .*rows down to line 3"),
        ('caption,image\n" A sign,a.jpg\nIt says stop ",b.jpg', "line 2: .*rows down to line 3"),
        ("image,caption\na.jpg,['A dog' ... 'A pup']", "line 2: the list of captions cannot be read"),
        ("image,caption\na.jpg,A dog, wet\n", "line 2: 3 cells"),
        ('{"image": "a.jpg", "caption": 3}', 'line 1: "caption" must be text'),
        ('{"images": [], "annotations": [{"image_id": 1, "bbox": []}]}', "captions_"),
        ('{"images": [{"id": 1}]}', r"images\[0\]: object missing required field `filename`"),
        (FILES["coco"][:-30], r"captions.txt, line \d+: not valid JSON"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(TfcountError, match=message):
        read(tmp_path, text)


def test_a_caption_without_words_is_listed(tmp_path):
    images, (skipped,) = captions.by_image(read(tmp_path, "image,caption\na.jpg,...\nb.jpg,A cat\n"))
    assert ([image.image for image in images], "line 2" in skipped.detail) == (["b.jpg"], True)


def test_a_caption_of_an_image_that_coco_does_not_list_is_listed(tmp_path):
    images, (skipped,) = captions.by_image(read(tmp_path, FILES["coco"].replace('"id": 9', '"id": 8')))
    assert (len(images), skipped.detail.endswith("annotations[2]: no file is named for image 9.")) == (1, True)


def test_splits(tmp_path):
    def images(text, split, use_restval=True):
        entries, _ = caption_splits.select(read(tmp_path, text), tmp_path / "captions.txt", split, use_restval)
        return sorted({entry.image for entry in entries})

    (tmp_path / "Flickr_8k.devImages.txt").write_text("b.jpg\n")
    (tmp_path / "ids.txt").write_text("7\nlost\n")
    assert images(karpathy(), "train") == ["a.jpg", "b.jpg"]
    assert images(karpathy(), "train", use_restval=False) == ["a.jpg"]
    assert images(karpathy(("test", "val")), "dev") == images(FILES["flickr"], "val") == ["b.jpg"]
    assert images(FILES["coco"], str(tmp_path / "ids.txt")) == ["a.jpg"]
    with pytest.raises(TfcountError, match="its splits are restval, train"):
        images(karpathy(), "test")


def test_karpathys_images_may_be_in_one_folder(tmp_path):
    entries = caption_splits.locate(read(tmp_path, karpathy(folder="val2014")), {"a.jpg", "val2014/b.jpg"}.__contains__)
    assert [entry.image for entry in entries] == ["a.jpg", "a.jpg", "val2014/b.jpg"]


def test_the_real_files(real_data):
    first = captions.read_entries(real_data / "formats/karpathy/dataset_coco.json")[0]
    assert (first.image, first.image_id, first.split) == ("val2014/COCO_val2014_000000391895.jpg", 391895, "test")
    assert len(captions.read_entries(real_data / "formats/coco/captions_first_100.json")) == 100


@pytest.fixture
def prepare(cli, small_captioner, tmp_path):
    def run(output, *flags, config="captioner"):
        small = (f"--config.{key}={value}" for key, value in small_captioner.items())
        done = cli("prepare", "captions", f"--config={config}", f"--output={tmp_path / output}", *small, *flags)
        assert done.status == 0, done.err
        return list(caption_records.read(RecordFolder.open(tmp_path / output))), done

    return run


@pytest.mark.parametrize(("config", "colours"), [("coco_augmented", ["red"]), ("coco_augmented_110k", ["blue", "red"])])
def test_tensorflow_datasets(prepare, scenes, tmp_path, monkeypatch, config, colours):
    builder = tfds.builder("coco_captions", data_dir=tmp_path / "tfds")

    def examples(colour):
        labels = {"captions": [{"id": 0, "text": f"A {colour}\nthing"}], "objects": [], "image/id": len(colour)}
        return [(0, {"image": str(scenes / f"{colour}.png"), "image/filename": f"{colour}.jpg", **labels})]

    splits = {"train": examples("red"), "restval": examples("blue"), "val": examples("green")}
    tfds.dataset_builders.store_as_tfds_dataset(
        "coco_captions", builder.version, builder.info.features, splits, "2014", data_dir=tmp_path / "tfds"
    )
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    records, _ = prepare("out", "--captions=tfds:coco_captions", "--split=train", config=config)
    found = sorted((r.captioned.captions, r.captioned.image_id, r.encoded) for r in records)
    assert found == [((f"A {c} thing",), len(c), (scenes / f"{c}.png").read_bytes()) for c in colours]


def test_proposals_from_a_file_join_earlier_features(prepare, scenes, tmp_path, capsys):
    rows = [{"image": "red.png", "boxes": [[0, 0, 9, 6], [45, 30, 200, 60]], "scores": [0.1, 0.9]}]
    (tmp_path / "boxes.json").write_text(json.dumps([*rows, {"image": "blue.png", "boxes": [[9, 9, 2, 2]]}]))
    source = f"--captions={scenes}/captions.csv"
    first, _ = prepare("first", source, f"--images={scenes}")
    (red,), done = prepare("second", source, f"--features={tmp_path}/first", f"--proposals={tmp_path}/boxes.json")
    np.testing.assert_allclose(red.proposals, [[0.5, 0.5, 1, 1], [0, 0, 0.1, 0.1]])
    np.testing.assert_array_equal(red.views["feature_map"], first[2].views["feature_map"])
    assert "Skipped 3" in done.err and "entry 2: a proposal ends before it starts" in done.err
    with pytest.raises(ImageError, match="has no proposals for it"):
        ProposalFile(tmp_path / "boxes.json").boxes("green.png", 9, 9)
    caption_records.check_proposals(RecordFolder.open(tmp_path / "second"), configuration.load("coco_proposals"))
    assert "come from a file. Without --proposals" in capsys.readouterr().err


def test_a_large_photograph_is_stored_small_and_upright_and_a_broken_one_is_named(prepare, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.random.default_rng(0).integers(256, size=(1000, 2000, 3), dtype=np.uint8)).save(
        tmp_path / "a.jpg", exif=exif
    )
    (tmp_path / "b.jpg").write_text("hello")
    (tmp_path / "captions.csv").write_text(FILES["csv"], "utf-8")
    (record,), done = prepare("out", f"--captions={tmp_path}/captions.csv", f"--images={tmp_path}")
    assert (record.size, Image.open(io.BytesIO(record.encoded)).size) == ((1000, 2000), (512, 1024))
    assert "b.jpg: not an image" in done.err
