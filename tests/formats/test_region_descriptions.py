import json

import pytest

from tfcount import TfcountError
from tfcount.formats import region_descriptions

ROWS = [
    {"image": "a.jpg", "phrase": "the left dog", "box": [0, 0.25, 0.5, 1]},
    {"image": "b.jpg", "phrase": "a cat", "box": [0.5, 0.5, 1.01, 1]},
]
TABLES = {
    "phrases.jsonl": "\n".join(map(json.dumps, ROWS)),
    "phrases.json": json.dumps(ROWS),
    "phrases.csv": "Image;Phrase;Box\n" + "".join(f"{r['image']};{r['phrase']};{r['box']}\n" for r in ROWS),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_gives_each_image_its_phrases(tmp_path, name):
    (tmp_path / name).write_text(TABLES[name])
    captions, skipped = region_descriptions.read(tmp_path / name, ["a.jpg", "b.jpg"])
    assert {image: [(c.text, c.box) for c in own] for image, own in captions.items()} == {
        "a.jpg": [("the left dog", (0, 0.25, 0.5, 1))],
        "b.jpg": [("a cat", (0.5, 0.5, 1, 1))],
    }
    assert not skipped


@pytest.mark.parametrize(
    ("box", "cause"),
    [([10, 20, 30, 40], "in 0-1"), ([0, 0, 1], "in 0-1"), ([0.6, 0.1, 0.2, 0.3], r"not \[x, y, width, height\]")],
)
def test_a_bad_box_is_named_with_its_line(tmp_path, box, cause):
    (file := tmp_path / "phrases.jsonl").write_text("\n".join(map(json.dumps, [ROWS[0], ROWS[1] | {"box": box}])))
    with pytest.raises(TfcountError, match=rf"phrases\.jsonl.*2.*{cause}"):
        region_descriptions.read(file, ["a.jpg", "b.jpg"])
