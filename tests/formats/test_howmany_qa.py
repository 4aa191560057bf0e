import gzip
import json
import zipfile

import inflect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sample_files import write_genome, write_json, write_vqa, zip_up
from tfcount import TfcountError
from tfcount.formats import counts, howmany_qa, region_descriptions, tallyqa
from tfcount.formats.questions import read_questions
from tfcount.text.how_many import asks_for_a_count

TRAIN = [
    (1, 10, "How many dogs?", "2"),
    (2, 10, "What is the number of the bus?", "7"),
    (3, 11, "How many sheep?", "21"),
    (4, 11, "How many birds?", "many"),
    (5, 11, "What amount of cups is there?", "0"),
]
PAIRS = [
    (1, 100, "How many cats?", "Two."),
    (7, 100, "How many cars?", "3 or 4."),
    (8, 101, "How many hats?", "There are 2."),
    (9, 102, "How many bats?", "None."),
]


@pytest.fixture
def vqa(tmp_path):
    write_vqa(tmp_path / "vqa", "train2014", TRAIN)
    write_vqa(tmp_path / "vqa", "val2014", [(100 + i, 500 + i // 2, "How many dogs?", "1") for i in range(200)])
    return tmp_path / "vqa"


def genome(tmp_path, version="1.2"):
    return write_genome(tmp_path / "vg", version, {100: 10, 101: None, 102: 500}, PAIRS).parent


def counted(skipped):
    return {entry.reason: entry.count for entry in skipped}


@pytest.mark.parametrize(
    ("answer", "count"),
    {
        "Two.": 2,
        "There are 2.": 2,
        "None.": 0,
        "Just one.": 1,
        "4 chairs": 4,
        "Twenty": 20,
        **dict.fromkeys(("More than one.", "3 or 4.", "Two dozen.", "Many.", "2.5", "Twenty one.", "1-2", "")),
        **dict.fromkeys(("Twenty something.", "Ten ish", "One thirty.", "Two o'clock.")),
    }.items(),
)
def test_a_free_answer_is_a_count_only_if_it_is_one_exact_number(answer, count):
    assert counts.in_sentence(answer) == count


@given(st.integers(0, 20), st.sampled_from(["{}", "{}.", "There are {} chairs.", "I can see just {}!"]))
def test_a_number_is_read_in_digits_or_words_unless_it_is_hedged(number, sentence):
    for spelled in (str(number), inflect.engine().number_to_words(number).title()):
        assert counts.in_sentence(sentence.format(spelled)) == number
        for hedged in (f"{spelled} or more", f"about {spelled}", f"{spelled} and 2", f"-{spelled}"):
            assert counts.in_sentence(sentence.format(hedged)) is None


@given(st.text())
def test_the_phrase_may_be_followed_by_any_text(text):
    assert asks_for_a_count(f"How MANY {text}") or "number of the" in text.lower()


def test_the_filter_takes_its_phrases_to_the_letter():
    assert not asks_for_a_count("How  many horse are there?")


@pytest.mark.parametrize("version", ["1.0", "1.2"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_the_filter_keeps_counts_and_accounts_for_all_the_rest(vqa, tmp_path, version, is_zipped):
    folder = genome(tmp_path, version)
    for file in [*vqa.iterdir(), *folder.iterdir()] if is_zipped else ():
        zip_up(file)
    questions, skipped = howmany_qa.read("train", vqa, folder)
    assert [(q.question_id, q.image, q.count, len(q.answers)) for q in questions] == [
        (1, "COCO_train2014_000000000010.jpg", 2, 10),
        (5, "COCO_train2014_000000000011.jpg", 0, 10),
        ("visual_genome:1", "COCO_train2014_000000000010.jpg", 2, 0),
    ]
    assert counted(skipped) == {
        "not a counting question": 1,
        "answer not a count from 0 to 20": 2,
        "answer not a count from 0 to 20, in Visual Genome": 1,
        "image not in COCO, in Visual Genome": 1,
        "image not in VQA's training set, in Visual Genome": 1,
    }


def test_an_id_counts_only_for_its_own_source(vqa, tmp_path):
    ids = {"train": {"vqa": [5, 77], "visual_genome": [1]}, "dev": [100], "test": [101, 102]}
    file = zip_up(write_json(tmp_path / "question_ids.json", ids))
    questions, skipped = howmany_qa.read("train", vqa, genome(tmp_path), file)
    assert [question.question_id for question in questions] == [5, "visual_genome:1"]
    assert counted(skipped)["listed vqa question not in the files"] == 1
    assert (
        counted(howmany_qa.read("train", vqa, None, file)[1])[
            "listed visual_genome question left out with Visual Genome"
        ]
        == 1
    )
    assert [question.question_id for question in howmany_qa.read("test", vqa, None, file)[0]] == [101, 102]


def test_without_ids_dev_and_test_share_no_image(vqa):
    dev, test = (howmany_qa.read(split, vqa)[0] for split in ("dev", "test"))
    assert len(dev) + len(test) == 200 and 20 < len(test) < 70
    assert not {question.image for question in dev} & {question.image for question in test}


def test_bad_files_are_named(vqa, tmp_path):
    with pytest.raises(TfcountError, match="splits are train, dev, test"):
        howmany_qa.read("val", vqa)
    with pytest.raises(TfcountError, match=r"ids\.json: not HowMany-QA's"):
        howmany_qa.read("train", vqa, None, write_json(tmp_path / "ids.json", [1]))
    file = vqa / "v2_mscoco_train2014_annotations.json"
    file.write_text(file.read_text()[:-40])
    with pytest.raises(TfcountError, match=r"train2014_annotations\.json: not valid JSON"):
        howmany_qa.read("train", vqa)
    write_json(file, {"annotations": [{"question_id": 1}]})
    with pytest.raises(TfcountError, match=r"annotations\[0\]: object missing required field `multiple_choice_answer`"):
        howmany_qa.read("train", vqa)


def test_tfds_gives_the_same_examples_and_notices_other_files(vqa, tmp_path):
    import tensorflow_datasets as tfds

    import tfcount.datasets  # noqa: F401

    def load(**files):
        options = {"data_dir": tmp_path / "tfds", "builder_kwargs": files, "with_info": True}
        dataset, info = tfds.load("howmany_qa", split="train", **options)
        names = ("question_id", "image", "question")
        rows = tfds.as_numpy(dataset)
        return sorted(
            (*(row[name].decode() for name in names), row["count"], len(row["answers"])) for row in rows
        ), info

    rows, info = load(vqa=vqa, visual_genome=genome(tmp_path))
    questions, skipped = howmany_qa.read("train", vqa, tmp_path / "vg")
    assert rows == [(str(q.question_id), q.image, q.text, q.count, len(q.answers)) for q in questions]
    assert (set(info.splits), info.metadata["skipped"]["train"]) == ({"train", "dev", "test"}, counted(skipped))
    assert load(vqa=vqa)[0] == rows[:2]


@pytest.mark.parametrize("version", ["1.0", "1.2"])
def test_region_descriptions_find_their_images_by_coco_id(tmp_path, version):
    regions = [(1, "a dog", (20, 10, 100, 200)), (1, "flat", (5, 5, 0, 9)), (2, "a cat", (0, 0, 9, 9))]
    file = write_genome(tmp_path, version, {1: 10, 2: None}, regions=regions)
    captions, skipped = region_descriptions.read(file, ["COCO_train2014_000000000010.jpg", "000000000002.jpg"])
    assert {image: [(c.text, c.box) for c in own] for image, own in captions.items()} == {
        "COCO_train2014_000000000010.jpg": [("a dog", (0.1, 0.1, 0.6, 1.0))]
    }
    assert counted(skipped) == {"empty region description": 1, "region description of another image": 1}


def test_tallyqa_goes_by_the_image_path(tmp_path):
    row = {"image": "VG_100K_2/7.jpg", "image_id": 90000007, "question": "How many?", "answer": 3, "question_id": 1}
    file = write_json(tmp_path / "test.json", [{**row, "issimple": True}, {**row, "issimple": False}, {"image": "x"}])
    questions, skipped = tallyqa.read(zip_up(file), "simple")
    assert [(question.image, question.count) for question in questions] == [("VG_100K_2/7.jpg", 3)]
    assert counted(skipped) == {"not marked as simple": 1, "malformed row": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_reader_of_json_decodes_as_tables_do(vqa, tmp_path, encoding):
    def save(file, content):
        file.write_bytes(json.dumps(content, ensure_ascii=False).encode(encoding))
        return file

    asked = {"question_id": 1, "image_id": 10, "question": "How many cafés?"}
    table = save(tmp_path / "train.json", [{**asked, "image": "a.jpg", "answer": 2}])
    save(next(vqa.glob("*train2014_questions.json")), {"questions": [asked]})
    regions = write_genome(tmp_path / "vg", "1.2", {1: 10}, regions=[(1, "a café", (0, 0, 9, 9))])
    save(regions, json.loads(regions.read_text()))
    assert [read_questions(table)[0].text, tallyqa.read(table)[0][0].text] == ["How many cafés?"] * 2
    if encoding == "cp1252":  # These two are streamed.
        with pytest.raises(TfcountError, match=r"questions\.json: not UTF-8 text"):
            howmany_qa.read("train", vqa)
        return
    assert howmany_qa.read("train", vqa)[0][0].text == "How many cafés?"
    assert region_descriptions.read(regions, ["10.jpg"])[0]["10.jpg"][0].text == "a café"


def test_on_real_questions_the_filter_keeps_exactly_those_that_the_authors_list(real_data):
    folder, ids = real_data / "formats/vqa", real_data / "formats/howmany_qa/HowMany-QA.zip"
    with zipfile.ZipFile(ids) as archive:
        name = next(name for name in archive.namelist() if name.endswith("/question_ids.json") and "MACOSX" not in name)
        listed = set(json.loads(archive.read(name))["train"]["vqa"])
    sample = json.loads(gzip.decompress((folder / "questions_3000.json.gz").read_bytes()))["questions"]
    filtered, by_ids = (howmany_qa.read("train", folder, None, file)[0] for file in (None, ids))
    assert len(filtered) == 797 and filtered == by_ids
    assert {question.question_id for question in filtered} == listed & {row["question_id"] for row in sample}
