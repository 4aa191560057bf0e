"""The page's requests and its folder, without a browser. The counts and the models are stand-ins."""

import csv
import io
import json
import os
import shutil
import zipfile

import openpyxl
import pytest
from msgspec.structs import replace
from PIL import Image
from pycocotools.coco import COCO

from tfcount import TfcountError, results
from tfcount.counting.lesson_reports import LessonReport
from tfcount.demo import routes
from tfcount.demo.corrections import Count, Mark
from tfcount.demo.learnings import Start
from tfcount.demo.survey import Survey
from tfcount.demo.worker import Worker
from tfcount.text import whole_question


class Models:
    precision, keeps_the_lesson = None, True

    def call(self, lane, name, *arguments, goes_on=None):
        if name == "learn":
            self.started_from = arguments[1]["init_from"]
            arguments[1]["output"].mkdir()
            figures = {"absolute_error": 1.0}
            return [LessonReport("egg", "eggs", 3, figures, figures, figures, self.keeps_the_lesson, True)], []
        return Start("counter", "m", True, True, True) if name == "describe" else whole_question.parse_all(*arguments)

    def end(self):
        pass


def picture(shade=0, kind="PNG", **options):
    Image.new("L", (200, 100), shade).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture
def survey(tmp_path):
    with Survey.opened(tmp_path / "work") as opened:
        yield opened


@pytest.fixture
def worker(survey):
    return Worker(survey, Models(), "counter", "captioner")


@pytest.fixture
def client(survey, worker):
    (client := routes.make_app(survey, worker, "secret").test_client()).get("/?token=secret").close()
    return client


def counted(survey, name, boxes, confidence=0.5, kinds=("egg",), content=None, **more):
    row = {"question": "eggs", "subject": ", ".join(kinds), "ignored": "", "count": len(boxes), "capped": False}
    row |= {"confidence": confidence, "low": 0, "high": 9, **more}
    photograph = survey.add(name, content or picture())
    survey.change(question="eggs")
    marks = tuple(Mark(box, kinds[at % len(kinds)], 0.9) for at, box in enumerate(boxes))
    survey.put_count(photograph, "eggs", Count("m", row, marks, {"hen": "hen in a nest"}))
    return photograph.id


def correct(client, id, **change):
    return client.put(f"/photographs/{id}/edits/{os.urandom(4).hex()}", json={"question": "eggs", **change})


def shown(client, id):
    return next(own for own in client.get(f"/state?chosen={id}").json["photographs"] if own["id"] == id)


def confirm(client, id, stamp=None):
    stamp = stamp or shown(client, id)["stamp"]
    return client.put(f"/photographs/{id}/verdict", json={"question": "eggs", "stamp": stamp})


def test_only_confirmed_counts_become_labels_and_all_outlasts_a_restart(survey, client):
    id = counted(survey, "=a.png", [(0, 0, 20, 10), (50, 50, 70, 60), (0, 0, 200, 100)])
    empty, begun = counted(survey, "b.png", []), counted(survey, "begun.png", [(0, 0, 5, 5)])
    for change in ({"removes": [0, 0, 200, 100]}, {"point": [195, 50]}, {"box": [1, -12.6, 3, 4]}):
        assert correct(client, id, **change).status_code == 200
    for other in (empty, begun):
        correct(client, other, point=[30, 40])
    assert client.get("/downloads/labels.csv").status_code == 404
    assert [confirm(client, own).status_code for own in (id, empty)] == [200, 200]
    first, second = csv.DictReader(io.StringIO(client.get("/downloads/labels.csv").data.decode("utf-8-sig")))
    assert (first["image"], first["count"], second["points"]) == ("'=a.png", "4", "[[30.0, 40.0]]")
    assert json.loads(first["true_boxes"]) == [[0, 0, 20, 10], [50, 50, 70, 60], [185, 45, 200, 55], [1, 0, 3, 4]]
    assert Survey(survey.folder).photographs == survey.photographs


def test_a_change_that_was_not_seen_is_refused(survey, client):
    seen = shown(client, id := counted(survey, "a.png", [(0, 0, 9, 9)]))["stamp"]
    changes = ({"removes": [1, 1, 9, 9]}, {"question": "hens"}, {"box": [5, 5, 5, 9]}, {"point": "here"})
    assert [correct(client, id, **change).status_code for change in changes] == [409, 409, 400, 400]
    correct(client, id, point=[50, 50])
    assert confirm(client, id, seen).status_code == 409 and not shown(client, id)["is_checked"]


def test_a_photograph_that_is_begun_is_counted_again_only_for_its_own_sketch(survey, client):
    begun, checked, source = ids = [counted(survey, f"{name}.png", [(0, 0, 9, 9)]) for name in "abc"]
    correct(client, begun, point=[50, 50])
    confirm(client, checked)
    client.patch(f"/photographs/{source}/sketch", json={"question": "eggs", "add": [[0, 0, 9, 9]]})
    client.post(f"/photographs/{source}/sketch/shared", json={"question": "eggs"})
    ids.append(counted(survey, "d.png", []))
    assert [shown(client, id)["is_waiting"] for id in ids] == [False, False, True, True]
    for id in (begun, checked):
        client.patch(f"/photographs/{id}/sketch", json={"question": "eggs", "zone": [[0, 0], [0.5, 1]]})
        assert shown(client, id)["is_waiting"]


def test_the_spreadsheet_tells_a_persons_count_from_the_models_and_has_totals(survey, client):
    correct(client, id := counted(survey, "a.png", [(0, 0, 9, 9)], kinds=("egg", "hen")), point=[50, 50], label="hen")
    confirm(client, id)
    counted(survey, "b.png", [(0, 0, 9, 9), (9, 9, 20, 20), (30, 30, 40, 40)], kinds=("egg", "hen"))
    survey.add("c.png", b"text")
    book = openpyxl.load_workbook(io.BytesIO(client.get("/downloads/counts.xlsx").data))
    headings, *rows = book.active.values
    wanted = ("image", "count", "checked", "model_count", "count of egg", "high", "drawing")
    assert [[row[headings.index(name)] for name in wanted] for row in rows] == [
        ["a.png", 2, True, 1, 1, None, "drawings/a.jpg"],
        ["b.png", 3, False, 3, 2, 9, "drawings/b.jpg"],
        ["c.png", *[None] * 6],
    ]
    assert rows[2][headings.index("error")].startswith("c.png: not an image")
    assert list(book["totals"].values)[1:] == [("egg", 3, 1, 2, 1), ("hen", 2, 1, 2, 1), ("all kinds", 5, 2, 2, 1)]


def test_a_drawing_warns_of_ignored_words(survey, client, monkeypatch):
    confirm(client, counted(survey, "a.png", [(0, 0, 9, 9)], ignored="from france"))
    drawn, draw = [], results.draw_boxes
    monkeypatch.setattr(results, "draw_boxes", lambda *arguments: drawn.append(arguments[2:4]) or draw(*arguments))
    assert zipfile.ZipFile(io.BytesIO(client.get("/downloads/drawings.zip").data)).namelist()[1] == "drawings/a.jpg"
    assert drawn == [("egg: 1", ["eggs (checked)", 'Ignored "from france"'])]


def test_the_coco_data_set_has_each_photograph_upright_under_a_safe_name(survey, client, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    counted(survey, "../../a.png", [(1, 2, 11, 22), (0, 0, 9, 9)], kinds=("egg", "hen"))
    counted(survey, "b.jpg", [], content=picture(kind="JPEG", exif=exif))
    counted(survey, "b.tif", [], content=picture(kind="TIFF"))
    zipfile.ZipFile(io.BytesIO(client.get("/downloads/coco.zip").data)).extractall(folder := tmp_path / "set")
    coco = COCO(folder / "annotations/instances_default.json")
    assert [own["file_name"] for own in coco.imgs.values()] == ["a.png", "b.jpg", "b_.jpg"]
    for own in coco.imgs.values():
        with Image.open(folder / "images/default" / own["file_name"]) as image:
            assert image.size == (own["width"], own["height"])
    assert [(coco.cats[own["category_id"]]["name"], own["bbox"]) for own in coco.anns.values()] == [
        ("egg", [1, 2, 10, 20]),
        ("hen in a nest", [0, 0, 9, 9]),
    ]


def test_problems_come_first_and_then_the_least_sure(survey, client):
    for name, confidence in (("a.png", 0.9), ("b.png", 0.1), ("c.png", 0.5)):
        counted(survey, name, [], confidence)
    files = (("z.png", b""), ("a.png", picture()), ("a.png", picture(9)), ("../../up.png", picture()), ("a.xmp", b"<"))
    for name, content in files:
        client.post("/photographs", query_string={"name": name}, data=content)
    names = [one["name"] for one in client.get("/state").json["photographs"]]
    assert names == ["z.png", "b.png", "c.png", "a.png", "../../up.png", "a (2).png"]
    assert [path.name for path in survey.folder.parent.iterdir()] == ["work"]


def test_another_wording_of_a_question_keeps_its_corrections_in_view(survey, client):
    correct(client, counted(survey, "a.png", []), point=[9, 9])
    for typed, taken in (("brown eggs", "brown eggs"), ("How many eggs are there?", "eggs")):
        client.put("/question", json={"question": typed})
        assert client.get("/state").json["question"] == taken


def test_the_lesson_in_use_outlasts_a_worse_one_and_starting_over_and_its_absence_is_said(survey, worker, client):
    for keeps in (True, False):
        confirm(client, counted(survey, "a.png", []))
        worker.models.keeps_the_lesson = keeps
        worker.learnings.learn(lambda stage, share: True)
        client.delete("/photographs")
    state, folder = client.get("/state").json, survey.folder.resolve() / "models/1"
    assert (state["model"], state["learning"]["folder"], worker.models.started_from) == ("1", "", str(folder))
    assert state["models"] == [["", "counter"], ["1", "Lesson 1: egg"]] and list(folder.parent.iterdir()) == [folder]
    folder.rename(folder.with_name("moved"))
    state = client.get("/state").json
    assert state["model_path"] == "counter" and "its folder is gone" in state["notices"][0]


def test_a_damaged_or_doubled_file_is_set_aside_and_named(survey):
    whole, cut = (survey.file(survey.photographs[counted(survey, name, [])], "answer") for name in ("a.png", "b.png"))
    cut.write_bytes(cut.read_bytes()[:70])
    shutil.copy(whole, whole.with_stem(f"{whole.stem} (conflicted copy)"))
    whole.with_name(f"._{whole.name}").write_bytes(b"\0\5\x16\7\xff")
    (survey.folder / "survey.json").write_text('{"format_version": 2, "question": 7}')
    again = Survey(survey.folder)
    assert [own.name for own in again.by_name()] == ["a.png"] and len(list(survey.folder.glob("set-aside/*"))) == 4
    assert all(words in " ".join(again.notices) for words in (cut.name, "for b.png", "conflicted copy", "survey.json"))


def test_a_later_releases_folder_is_refused_and_left_alone(survey):
    survey.put(replace(survey.add("a.png", picture()), format_version=99))
    with pytest.raises(TfcountError, match="Upgrade tfcount"):
        Survey(survey.folder)


def test_starting_over_removes_what_a_killed_upload_left(survey, client):
    counted(survey, "a.png", [])
    for name in ("0" * 24, ".abc.partial"):
        (survey.folder / "originals" / name).write_bytes(picture())
    client.delete("/photographs")
    assert {path.name for path in survey.folder.rglob("*")} - {".lock"} == {"survey.json"}


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Origin": "http://localhost:9"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_other_sites_can_neither_read_nor_change_anything(survey, client, headers):
    counted(survey, "a.png", [])
    answers = [client.get("/state", headers=headers), client.delete("/photographs", headers=headers)]
    assert all(answer.status_code in (400, 403) for answer in answers) and survey.photographs


def test_other_users_have_neither_the_token_nor_the_folder(survey, client):
    stranger, id = client.application.test_client(), counted(survey, "a.png", [])
    paths = ("/", "/?token=wrong", "/?token=é", "/state", "/static/page.js", f"/photographs/{id}/preview", "/none")
    assert {stranger.get(path).status_code for path in paths} | {stranger.delete("/photographs").status_code} == {403}
    assert os.name == "nt" or survey.folder.stat().st_mode & 0o777 == 0o700


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(survey, worker):
    routes.mimetypes.add_type("text/plain", ".js")
    with routes.make_app(survey, worker, "t").test_client().get("/static/page.js?token=t") as answer:
        assert answer.mimetype == "text/javascript"


def test_a_folder_that_is_in_use_or_is_anothers_is_refused(survey, tmp_path):
    for folder, cause in ((survey.folder, "another run is using it"), (tmp_path, "holds something else")):
        with pytest.raises(TfcountError, match=f"{cause}.*--workdir"), Survey.opened(folder):
            pass
