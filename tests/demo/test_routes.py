"""The page's requests, without a browser. The counts are put in by hand, and the worker is never started."""

import csv
import io
import json

import openpyxl
import pytest
from PIL import Image

from tfcount import TfcountError
from tfcount.demo import routes
from tfcount.demo.survey import Count, Mark, Survey
from tfcount.demo.worker import Worker


def png(shade=0):
    Image.new("L", (200, 100), shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture
def survey(tmp_path):
    with Survey.opened(tmp_path / "work") as opened:
        yield opened


@pytest.fixture
def client(survey, many_model):
    return routes.make_app(survey, Worker(survey, str(many_model), "captioner", None)).test_client()


def counted(survey, name, boxes, confidence=0.5):
    row = {"question": "eggs", "subject": "egg", "count": len(boxes), "confidence": confidence, "low": 0, "high": 9}
    photograph, survey.question = survey.add(name, png()), "eggs"
    survey.put_count(photograph, "eggs", Count("m", row, "egg", [Mark(box, "egg", 0.9) for box in boxes]))
    return photograph.id


def correct(client, id, **change):
    return client.post(f"/photographs/{id}/corrections", json={"question": "eggs", "model": "m", **change})


def test_corrections_become_labels_and_outlast_a_restart(survey, client):
    id = counted(survey, "=a.png", [(0, 0, 20, 10), (50, 50, 70, 60), (0, 0, 200, 100)])
    empty = counted(survey, "b.png", [])
    counted(survey, "unchecked.png", [(0, 0, 5, 5)])
    for change in ({"toggle": 2}, {"point": [195, 50]}, {"box": [1, 2, 3, 4]}, {"toggle": 4}):
        assert correct(client, id, **change).status_code == 200
    correct(client, empty, point=[30, 40])
    first, second = csv.DictReader(io.StringIO(client.get("/downloads/labels.csv").data.decode("utf-8-sig")))
    assert (first["image"], first["count"], second["points"]) == ("'=a.png", "3", "[[30.0, 40.0]]")
    assert json.loads(first["true_boxes"]) == [[0, 0, 20, 10], [50, 50, 70, 60], [185, 45, 200, 55]]
    assert Survey(survey.folder).photographs == survey.photographs
    correct(client, id, is_checked=False)
    assert [mark.box[2] for mark in survey.photographs[id].counts["eggs"].kept] == [20, 70, 200]


def test_the_spreadsheet_tells_a_persons_count_from_the_models(survey, client):
    correct(client, counted(survey, "a.png", [(0, 0, 9, 9)]), point=[50, 50])
    counted(survey, "b.png", [(0, 0, 9, 9)])
    survey.add("c.png", b"text")
    headings, *rows = openpyxl.load_workbook(io.BytesIO(client.get("/downloads/counts.xlsx").data)).active.values
    wanted = ("image", "count", "checked", "model_count", "high", "drawing")
    assert [[row[headings.index(name)] for name in wanted] for row in rows] == [
        ["a.png", 2, True, 1, None, "drawings/a.jpg"],
        ["b.png", 1, False, 1, 9, "drawings/b.jpg"],
        ["c.png", *[None] * 5],
    ]
    assert rows[2][headings.index("error")].startswith("c.png: not an image")


def test_problems_come_first_and_then_the_least_sure(survey, client):
    for name, confidence in (("a.png", 0.9), ("b.png", 0.1), ("c.png", 0.5)):
        counted(survey, name, [], confidence)
    for name, content in (("z.png", b""), ("a.png", png()), ("a.png", png(9)), ("../../up.png", png())):
        client.post("/photographs", query_string={"name": name}, data=content)
    names = [one["name"] for one in client.get("/state").json["photographs"]]
    assert names == ["z.png", "b.png", "c.png", "a.png", "../../up.png", "a (2).png"]
    assert [path.name for path in survey.folder.parent.iterdir()] == ["work"]


def test_another_wording_of_a_checked_question_keeps_its_corrections_in_view(survey, client):
    correct(client, counted(survey, "a.png", []))
    for typed, taken in (("brown eggs", "brown eggs"), ("How many eggs are there?", "eggs")):
        client.put("/question", json={"question": typed})
        state = client.get("/state").json
        assert (state["question"], state["checked_questions"]) == (taken, {"eggs": 1})


def test_a_correction_of_an_earlier_count_is_refused(survey, client):
    id = counted(survey, "a.png", [(0, 0, 9, 9)])
    changes = ({"toggle": 0, "model": "earlier"}, {"toggle": 1}, {"box": [5, 5, 5, 9]}, {"point": "here"})
    assert [correct(client, id, **change).status_code for change in changes] == [409, 409, 400, 400]
    assert not survey.photographs[id].counts["eggs"].is_checked


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Origin": "http://localhost:9"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_other_sites_can_neither_read_nor_change_anything(survey, client, headers):
    counted(survey, "a.png", [])
    answers = [client.get("/state", headers=headers), client.delete("/photographs", headers=headers)]
    assert all(answer.status_code in (400, 403) for answer in answers) and survey.photographs


def test_a_folder_that_is_in_use_or_is_anothers_is_refused(survey, tmp_path):
    for folder, cause in ((survey.folder, "another run is using it"), (tmp_path, "holds something else")):
        with pytest.raises(TfcountError, match=f"{cause}.*--workdir"), Survey.opened(folder):
            pass
