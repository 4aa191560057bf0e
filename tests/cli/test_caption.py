import csv
import json
import shutil

import pytest
from PIL import Image

from tests.conftest import SCENES
from tests.support.processes import in_new_process


def test_only_the_caption_is_printed(tiny_captioner, scenes, tmp_path):
    process = in_new_process("caption", scenes / "red.png", f"--model={tiny_captioner}", f"--draw={tmp_path}/out.png")
    assert (process.returncode, process.stdout, process.stderr) == (0, "a red box\n", "")
    assert Image.open(tmp_path / "out.png").width > 1000


def test_one_row_per_input_and_a_bad_one_holds_up_nothing(cli, tiny_captioner, scenes, tmp_path):
    (tmp_path / "=empty.jpg").touch()
    files = [f"--output={tmp_path}/out.csv", f"--draw={tmp_path}/drawings"]
    run = cli("caption", tmp_path / "=empty.jpg", scenes, f"--model={tiny_captioner}", "--json", "--beam=1", *files)
    assert run.status == 1
    assert run.rows[0] == {"image": str(tmp_path / "=empty.jpg"), "error": f"{tmp_path}/=empty.jpg: the file is empty."}
    assert [row["caption"] for row in run.rows[1:]] == [SCENES[name] for name in sorted(SCENES)]
    assert [*run.rows[1], *run.rows[1]["words"][0]] == "image caption score words unsure word box weight".split()
    assert sorted(path.stem for path in (tmp_path / "drawings").iterdir()) == sorted(SCENES)
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        assert json.loads(list(csv.DictReader(file))[1]["words"]) == run.rows[1]["words"]


def test_the_wrong_kind_of_model_or_flag_is_explained(
    cli, tiny_captioner, scenes, scene_records, tiny_records, tmp_path
):
    (tmp_path / "boxes.csv").write_text('image,boxes\nred.png,"[[0, 0, 9, 9]]"\n')
    image, model = scenes / "red.png", f"--model={tiny_captioner}"
    for message, *arguments in [
        ("this model is for counting", "caption", image, "--model=counter"),
        ("this model is for captioning", "count", image, "dogs", model),
        ("this model is for captioning", "evaluate", model, f"--data={tiny_records}"),
        ("--beam is for captioners", "evaluate", "--beam=2", f"--data={tiny_records}"),
        (
            "records are for captioning",
            "train",
            "--config=counter",
            f"--train={scene_records}",
            f"--workdir={tmp_path}/w",
        ),
        (
            "such as --config=captioner",
            "prepare",
            "captions",
            "--captions=a",
            "--images=b",
            "--output=c",
            "--config=counter",
        ),
        ("does not attend to object proposals", "caption", image, model, f"--proposals={tmp_path}/boxes.csv"),
        ("one of the inputs", "caption", image, f"--draw={image}"),
        ("from 0 to 10", "caption", image, "--length_penalty=nan"),
    ]:
        run = cli(*arguments)
        assert (run.status != 0, message in run.err) == (True, True), run.err


@pytest.fixture
def no_java(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)


@pytest.mark.slow
def test_a_model_and_its_predictions_score_the_same(cli, tiny_captioner, scenes, scene_records, tmp_path, no_java):
    model, references = f"--model={tiny_captioner}", f"--references={scenes}/captions.csv"
    (scores,) = cli(
        "evaluate", model, f"--data={scene_records}", f"--write_predictions={tmp_path}/a.json", "--json"
    ).rows
    # Perfect captions, of which three have 3 of CIDEr's 4 orders of n-gram, and one has 2.
    assert (scores["bleu_3"], scores["rouge_l"], scores["cider"]) == pytest.approx((1, 1, 10 * 11 / 16))
    assert scores.pop("difference") is None  # There is no other model to compare it with.
    for file in ("b.jsonl", "c.csv", "d.xlsx"):
        cli("caption", scenes, "missing.jpg", model, f"--output={tmp_path / file}")
    for file in ("a.json", "b.jsonl", "c.csv", "d.xlsx"):
        (again,) = cli("evaluate", f"--predictions={tmp_path / file}", references, "--json").rows
        assert list(again.items())[2:] == list(scores.items())[2:]
    assert "6.875" in cli("evaluate", model, f"--ensemble={tiny_captioner}", f"--data={scene_records}").out


@pytest.fixture
def score(cli, tmp_path, no_java):
    def run(*predictions):
        images = [{"id": number, "file_name": f"COCO_{number}.jpg"} for number in (1, 2, 3)]
        annotations = [{"image_id": number, "caption": f"Just {number} dogs."} for number in (1, 2, 3)]
        (tmp_path / "r.json").write_text(json.dumps({"images": images, "annotations": annotations}))
        (tmp_path / "p.json").write_text(json.dumps([{"image_id": i, "caption": text} for i, text in predictions]))
        return cli("evaluate", f"--predictions={tmp_path}/p.json", f"--references={tmp_path}/r.json", "--json")

    return run


def test_one_image_has_no_cider_and_says_why(score):
    run = score((2, "just 2 dogs"))
    assert (run.status, run.rows[0]["cider"], run.rows[0]["rouge_l"]) == (0, None, 1)
    assert "CIDEr needs two or more images" in run.err and "Scored only 1 of the 3 images" in run.err


def test_predictions_that_do_not_fit_are_named(score):
    assert score(("1", ""), ("COCO_2", "just 2 dogs")).rows[0]["rouge_l"] == 0.5
    assert "entry 2: the image is 4, and" in score((1, "a"), (4, "b")).err
    assert "entry 2: a second caption" in score((1, "a"), ("COCO_1.jpg", "b")).err


@pytest.mark.slow
@pytest.mark.no_shortcuts
def test_the_scores_are_coco_captions(cli, real_data):
    folder = real_data / "reference/caption_scores"
    run = cli("evaluate", f"--predictions={folder}/candidates.json", f"--references={folder}/references.json", "--json")
    expected = {"bleu_1": 0.579, "bleu_2": 0.404, "bleu_3": 0.279, "bleu_4": 0.191, "rouge_l": 0.396, "cider": 0.6}
    expected |= {"meteor": 0.195} if shutil.which("java") else {}
    assert {key: round(run.rows[0][key], 3) for key in expected} == expected
