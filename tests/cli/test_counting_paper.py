"""The counting paper's models through every command, in small."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tfcount
from tests.conftest import ROOT
from tests.support.report_page import Page
from tests.support.sample_files import random_regions, tsv_row, write_genome, write_vqa
from tests.support.session_loader import Session
from tfcount import configuration
from tfcount.counting.data import question_records
from tfcount.counting.data.question_job import QuestionJob
from tfcount.counting.paper.proposals import ProposalMaker
from tfcount.formats import region_descriptions
from tfcount.formats.examples import Question
from tfcount.records import writer
from tfcount.records.record_folder import RecordFolder

SMALL = {"embedding_units": 2, "lstm_units": 4, "units": 4, "max_words": 4, "max_count": 4, "interaction_units": 4}
SMALL |= {"batch_size": 4, "max_steps": 8, "checkpoint_steps": 8, "captions_per_image": 2, "xla": False}
SMALL |= {"learning_rate": 0.1}
QUESTIONS = [Question(f"{i}.png", "How many dogs?", i % 3, (str(i % 3),) * 10, question_id=i) for i in range(10)]
HEADS = ("guess1", "lstm", "softcount", "updown", "irlc")


def flags(settings):
    return [f"--config.{key}={value}" for key, value in settings.items()]


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    (file := tmp_path_factory.mktemp("vectors") / "glove.txt").write_text("dog 1 0\ndogs 1 0.5\ncat 0 1\n")
    return file


@pytest.fixture(scope="session")
def settings(tiny_backbone, vectors):
    own = {"backbone": tiny_backbone, "image_size": 48, "num_regions": 6, "word_vectors": vectors}
    return {key: str(value) for key, value in (SMALL | own).items()}


@pytest.fixture(scope="session")
def records(photos, settings, tmp_path_factory):
    regions = ProposalMaker(configuration.load("howmany_irlc", settings)).from_photographs(photos)
    captions, _ = region_descriptions.read(photos / "instances.json", [question.image for question in QUESTIONS])
    return writer.write_records(QuestionJob(QUESTIONS, regions, captions), [], tmp_path_factory.mktemp("r") / "r").path


@pytest.fixture(scope="session")
def model_of(records, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def train(head):
        if not (folder / head).exists():
            tfcount.train(
                configuration.load(f"howmany_{head}", settings), train=[records], dev=[records], workdir=folder / head
            )
        return folder / head / "model"

    return train


@pytest.mark.parametrize("head", [pytest.param(own, marks=[pytest.mark.slow] * (own != "irlc")) for own in HEADS])
def test_every_head_counts_draws_and_evaluates_alike(cli, model_of, records, photos, tmp_path, head):
    model, image = f"--model={model_of(head)}", photos / "2.png"
    (row,) = cli("count", image, "How many dogs?", model, "--json", f"--draw={tmp_path / 'out.png'}").rows
    assert Image.open(tmp_path / "out.png").size == Image.open(image).size
    assert len(row["boxes"]) == {"guess1": 0, "lstm": 0, "softcount": 6, "updown": 6, "irlc": row["count"]}[head]

    steps = cli("count", image, "dogs", model, f"--draw={tmp_path / 'steps.png'}", "--steps")
    assert (steps.status == 0) == (tmp_path / "steps.png").exists() == (head == "irlc")

    (scores,) = cli("evaluate", model, f"--data={records}", "--json", f"--write_predictions={tmp_path / 'p.json'}").rows
    answers = [entry["answer"] for entry in json.loads((tmp_path / "p.json").read_text())]
    assert answers[2] == str(row["count"])
    assert scores["accuracy"] == scores["vqa_accuracy"] == 10 * sum(a == str(i % 3) for i, a in enumerate(answers))


@pytest.mark.slow
@pytest.mark.parametrize("head", HEADS)
def test_every_head_exports(cli, model_of, photos, tmp_path, head):
    """`export` itself compares the SavedModel's answers with Python's."""
    image = photos / "2.png"
    assert cli("export", f"--model={model_of(head)}", f"--output={tmp_path / 'served'}").status == 0
    inputs = {"image_bytes": np.array([image.read_bytes()] * 2, object), "question": np.array(["dogs?", ""], object)}
    assert Session(tmp_path / "served/1").run("serving_default", inputs)["count"][1] == -1


@pytest.mark.slow
def test_the_report_compares_models(cli, model_of, records, photos, vectors, tmp_path):
    models = [f"--model={model_of(head)}" for head in ("guess1", "softcount", "updown")]
    grounding = f"--annotations={photos / 'instances.json'}", f"--word_vectors={vectors}"
    run = cli("evaluate", *models, f"--data={records}", *grounding, f"--report={tmp_path / 'r.html'}", "--json")
    guess, soft, attention = run.rows
    assert (guess["accuracy"], guess["grounding_quality"], guess["ordinality"]) == (30, None, None)
    assert list(soft["grounding_by_category"]) == ["dog"] and attention["grounding_test"]["against"] == soft["model"]
    assert soft["by_subject_frequency"]["1"]["times_trained"] == [10, 10]
    page = Page(tmp_path / "r.html")
    assert len(page.plots()) == 4 and len(page.links) > 4 and "lacks" not in run.err


@pytest.mark.slow
def test_from_downloads_and_feature_files_to_a_saved_model_with_a_head_of_one_s_own(cli, photos, tmp_path):
    write_vqa(tmp_path / "vqa", "train2014", [(i, i, "How many dogs?", str(i % 3)) for i in range(8)])
    x0, y0, x1, y1 = random_regions(1)[1][0]
    regions = write_genome(tmp_path / "vg", "1.2", {5: 1}, regions=[(5, "a dog", (x0, y0, x1 - x0, y1 - y0))])
    rows = [tsv_row(i, *random_regions(i, 3 + i // 4)) for i in range(8)]
    (tsv := tmp_path / "f.tsv").write_text("\n".join([*rows[:-1], rows[-1][:-9]]))
    config, data, model = (f"--config={ROOT / 'examples/own_head/config.py'}", tmp_path / "records", tmp_path / "run")
    sources = f"--vqa={tmp_path / 'vqa'}", f"--region_descriptions={regions}", f"--features={tsv}"
    prepared = cli("prepare", "howmany_qa", *sources, config, f"--output={data}")
    assert "7 questions about 7 images" in prepared.out and "f.tsv, line 8: damaged" in prepared.err
    assert sum(len(record.captions) for record in question_records.read(RecordFolder.open(data))) == 1

    own = f"--import={ROOT / 'examples/own_head/shared_count.py'}"
    trained = cli("train", config, own, f"--train={data}", f"--dev={data}", f"--workdir={model}", *flags(SMALL))
    assert trained.status == 0 and "Embeddings start at random" in trained.err and "1 of 1 region" in trained.err
    assert "7 of the 7 images in --dev" in trained.err
    assert cli("evaluate", own, f"--model={model}", f"--data={data}", "--json").rows[0]["questions"] == 7

    count = ("count", photos / "1.png", "dogs", own, f"--model={model}", "--json")
    assert "--features" in cli(*count).err
    (row,) = cli(*count, f"--features={tsv}").rows
    features, boxes = random_regions(1)
    given = {"features": features[None].astype("f"), "boxes": (boxes / (200, 100, 200, 100))[None].astype("f")}
    assert tfcount.load(model).count(photos / "1.png", "dogs", regions=given).scores == row["scores"]

    assert cli("export", own, f"--model={model}", f"--output={tmp_path / 'served'}").out.endswith(": from_regions\n")
    inputs = {**given, "region_mask": np.ones((1, 3), bool), "question": np.array(["dogs"], object)}
    served = Session(tmp_path / "served/1").run("from_regions", inputs)
    np.testing.assert_allclose(served["scores"][0, :3], row["scores"], atol=1e-4)

    command = [sys.executable, "-m", "tfcount", "evaluate", f"--model={model}", f"--data={data}"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1 and "--import" in refused.stderr and "Traceback" not in refused.stderr


def test_records_pick_their_questions_from_a_larger_result_file(cli, records, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps([{"question_id": i, "answer": "1"} for i in range(15)]))
    run = cli("evaluate", f"--predictions={tmp_path / 'p.json'}", f"--references={records}", "--json")
    assert (run.rows[0]["questions"], run.rows[0]["accuracy"]) == (10, 30) and "Left out 5 predictions" in run.err


def test_records_and_models_of_different_kinds_are_refused(cli, model_of, records, tiny_model, tiny_records):
    assert "holds object proposals" in cli("evaluate", f"--model={tiny_model}", f"--data={records}").err
    assert "holds patches" in cli("evaluate", f"--model={model_of('guess1')}", f"--data={tiny_records}").err


@pytest.mark.slow
def test_models_on_different_features_are_compared_on_the_questions_that_both_have(
    cli, model_of, records, tiny_model, tiny_config_file, tiny_records, tmp_path
):
    (tmp_path / "some.csv").write_text(
        "image,question,count\n" + "".join(f"{i}.png,How many dogs?,{i % 3}\n" for i in range(6))
    )
    options = {"questions": tmp_path / "some.csv", "features": tiny_records, "config": tiny_config_file}
    patches = tfcount.prepare("questions", output=tmp_path / "patches", **options).path
    models = f"--model={tiny_model}", f"--model={model_of('guess1')}"
    assert "can have its own --data" in cli("evaluate", *models, f"--data={patches}").err

    run = cli("evaluate", *models, f"--data={patches}", f"--data={records}", "--json", f"--report={tmp_path}/r.html")
    assert "left out 4 questions that another --data lacks" in run.err
    # The truth is 0, 1, 2, 0, 1, 2. The first model always says 4, and the second 1.
    assert [(row["questions"], row["rmse"] ** 2) for row in run.rows] == [(6, pytest.approx(n / 3)) for n in (29, 2)]
    first, second = (row["difference"] for row in run.rows)
    assert (first, second["accuracy"]["mean"], second["accuracy"]["p"]) == (None, pytest.approx(100 / 3), 0.5)
    assert (second["absolute_error"]["mean"], second["absolute_error"]["p"]) == (pytest.approx(-7 / 3), 2 / 2**6)
    page = Page(tmp_path / "r.html")
    assert "+33.3" in page.text and "paper" not in page.text
    assert "Accuracy: +33.3 on" in cli("evaluate", *models, f"--data={patches}", f"--data={records}").out
