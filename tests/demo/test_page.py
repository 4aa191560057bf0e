"""The page in Chromium, with tiny models."""

import json
import os
import zipfile

import numpy as np
import openpyxl
import pytest
from selenium.webdriver import Keys

from tests.demo import browser
from tests.demo.browser import centre
from tests.support import discs, spots
from tfcount.formats.questions import read_questions

pytestmark = pytest.mark.skipif(
    not (browser.CHROMIUM and browser.DRIVER) and not os.environ.get("CI"), reason="Needs chromium and chromedriver."
)
MARKUP = "<img src=x onerror=alert(1)>.png"


def rows_of(file, sheet="answers"):
    headings, *cells = openpyxl.load_workbook(file)[sheet].values
    return [dict(zip(headings, row, strict=True)) for row in cells]


def draw_an_example_and_use_it_in_all(page, red):
    assert page["#answer"].text == "Draw a box around one object"
    page.press(red[0][:2], red[0][2:])
    page.wait_for_marks(9)
    assert [own.text for own in page.all("li small")].count("Not counted") == 1
    page["#share"].click()
    page.wait_until_counted(2)
    page["#noun"].send_keys("discs\n")
    page.wait(lambda: page["#totals"].text == "disc 15")


def draw_zones(page, red):
    page.use("zone")
    page.press([1, 1], [144, 215])
    page.wait_for_marks(sum(centre(box)[0] < 144 for box in red))
    page.use("zone")
    for corner in ([1, 1], [287, 1], [287, 108], [1, 108], [1, 1]):
        page.press(corner)
    page.wait(lambda: all(centre(box)[1] < 108 for box in page.boxes()))
    page.wait_for_marks(sum(centre(box)[1] < 108 for box in red))
    for _ in range(2):
        page.keys(Keys.CONTROL, "z")
    page.wait_for_marks(9)


def teach_by_a_correction(page, white):
    page.press(centre(white[0]))
    page.wait(lambda: "more like it" in page["#range"].text and "Added" in page["#range"].text)
    assert 11 < len(page.boxes()) <= 9 + len(white)
    page["#only-mine"].click()
    page.wait_for_marks(10)
    page["#undo"].click()
    page.wait_for_marks(9)
    page["#teaches"].click()


def slip_and_double_click(page, red):
    page.press(centre(red[1]), slip=9)
    page.wait_for_marks(8)
    for _ in range(2):
        page.press(centre(red[2]))
    page.wait_for_marks(7)
    x0, y0, x1, y1 = red[3]
    page.correct([x0 + 8, y0 + 8], [x1 + 8, y1 + 8])  # It overlaps that disc's box.
    page.mouse("mouseMoved", *page.on_screen(near_both := [x0 + 13, y0 + 13]))
    (lit,) = page.boxes(".lit")
    page.correct(near_both)
    assert lit not in page.boxes() and len(page.boxes()) == 7 and page["#tally"].text == "0 of 2 checked"
    page["#reset"].click()
    page.wait_for_marks(9)


def undo_in_one_of_two_tabs(page, red):
    page.correct(centre(red[4]))
    first, address = page.driver.current_window_handle, page.driver.current_url
    page.driver.switch_to.new_window("tab")
    page.driver.get(address)
    page.wait_for_marks(8)
    page["#teaches"].click()
    page.use("add")
    for x in range(20, 120, 20):
        page.correct([x, 2])
    page.driver.close()
    page.driver.switch_to.window(first)
    for button, number in (("#undo", 14), ("#redo", 13), ("#reset", 9)):
        page.driver.refresh()
        page.wait(page[button].is_enabled)
        page.wait(page[button].is_displayed)
        page[button].click()
        page.wait_for_marks(number)


def work_by_touch(page, red):
    page.resize(360, 740, is_phone=True)
    if page["#teaches"].is_selected():
        page.driver.execute_script("arguments[0].click()", page["#teaches"])
    page.driver.execute_script("arguments[0].scrollIntoView()", page["#top"])
    frame, undo = page.place_of("#frame"), page.place_of("#undo")
    page.touch([page.on_screen(centre(red[5]))])
    page.wait_for_marks(8)
    page.touch(*([page.on_screen(point)] for point in ([100, 90], [120, 110], [140, 130])))
    page.wait_for_marks(9)
    np.testing.assert_allclose(page.boxes(".added"), [[100, 90, 140, 130]], atol=1.5)
    for number in (8, 9):
        page.touch([[undo["x"] + 9, undo["y"] + 9]])
        page.wait_for_marks(number)
        assert (page.place_of("#frame"), page.place_of("#undo")) == (frame, undo)
    (x, y), before = page.on_screen([144, 108]), np.subtract(page.on_screen([1, 0]), page.on_screen([0, 0]))[0]
    page.touch(*([[x - gap, y], [x + gap, y]] for gap in (30, 45, 60)))
    assert np.subtract(page.on_screen([1, 0]), page.on_screen([0, 0]))[0] == pytest.approx(2 * before, 0.05)
    assert len(page.boxes()) == 9 and page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    page.resize(1280, 800)


def test_examples_zones_corrections_two_tabs_and_touch(matching_model, tiny_captioner, tmp_path):
    image, boxes = discs.picture({"red": 9, "white": 7}, 101)
    image.save(tmp_path / "a.png")
    discs.picture({"red": 6, "blue": 5}, 102)[0].save(tmp_path / MARKUP)
    (tmp_path / "Thumbs.db").touch()
    (tmp_path / "clip.mov").touch()
    flags = f"--model={matching_model}", f"--captioner={tiny_captioner}", f"--workdir={tmp_path / 'work'}"
    with browser.serving(*flags) as (address, _), browser.opened(saved := tmp_path / "saved") as page:
        page.driver.get(address)
        page.add(*(tmp_path / name for name in ("a.png", MARKUP, "Thumbs.db", "clip.mov")))
        page.wait(lambda: len(page.all("li")) == 2 and not page["#doing"].text)
        assert page["#notices p"].text == "Left out 1 video (clip.mov); 1 other file (Thumbs.db)."
        assert "token" not in page.driver.current_url and page.all("li span")[0].text == MARKUP
        page.choose("a.png")
        draw_an_example_and_use_it_in_all(page, boxes["red"])
        draw_zones(page, boxes["red"])
        teach_by_a_correction(page, boxes["white"])
        for steps in (slip_and_double_click, undo_in_one_of_two_tabs, work_by_touch):
            steps(page, boxes["red"])

        page["#confirm"].click()
        page.wait(lambda: page["#name"].text == MARKUP and page["#tally"].text == "1 of 2 checked")
        (total,) = rows_of(page.download("#spreadsheet", saved / "counts.xlsx"), "totals")
        assert (total["kind"], total["count"], total["count_checked"]) == ("disc", 15, 9)
        with zipfile.ZipFile(page.download("#coco", saved / "coco.zip")) as archive:
            assert len(json.loads(archive.read("annotations/instances_default.json"))["annotations"]) == 15

        page["#caption-tab"].click()
        page.wait(lambda: page.all("#words button"))[0].click()
        assert page.all(".shade") and "ounted" not in page["#list"].text
        page["#caption-all"].click()
        page.wait(lambda: page["#tally"].text == "2 of 2 captioned")
        assert all(row["caption"] for row in rows_of(page.download("#captions", saved / "captions.xlsx")))
        fetched = page.driver.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert all(name.startswith(address.partition("?")[0]) for name in fetched)
        assert page.driver.get_log("browser") == []


def label(page, name, true_boxes):
    page.choose(name)
    while wrong := page.boxes():
        page.keys("m")
        page.keys(Keys.DELETE)
        page.wait(lambda: len(page.boxes()) < len(wrong))
    page.keys("0")
    first, *others = np.clip(true_boxes, 1, spots.SIDE - 1).tolist()
    page.correct(first[:2], first[2:])
    for box in others:
        page.correct(centre(box))
    assert page["#answer"].text == f"spot: {len(true_boxes)}"
    page.keys("y")
    page.wait(lambda: page["#name"].text != name)


def label_and_interrupt_learning(page, flags, photos, truth, number):
    with browser.serving(*flags) as (address, server):
        page.driver.get(address)
        page.add(*(photos / name for name in truth))
        page.wait(lambda: len(page.all("li")) == len(truth) and not page["#doing"].text)
        page.ask("Who is <b>it</b>?")
        assert "Who is <b>it</b>?" in page.wait(lambda: page["#question-problem"].text)
        shown = page["#name"].text
        page.ask("How many spots are there?")
        page.wait_until_counted(len(truth))
        assert page["#name"].text == shown
        for name in list(truth)[:number]:
            label(page, name, truth[name])
        for button, shows in (("#learn", "#cancel"), ("#cancel", "#learn"), ("#learn", "#cancel")):
            page[button].click()
            page.wait(page[shows].is_displayed)
        assert "%" in page["#stage"].text
        server.kill()
        server.wait()


@pytest.mark.slow
def test_a_learning_that_is_cancelled_or_cut_short_loses_nothing(many_model, tmp_path):
    truth = spots.write(photos := tmp_path / "photos", 4)
    flags = f"--model={many_model}", f"--workdir={tmp_path / 'work'}"
    with browser.opened(saved := tmp_path / "saved") as page:
        label_and_interrupt_learning(page, flags, photos, truth, 3)
        with browser.serving(*flags) as (address, _):
            page.driver.get(address)
            assert "Learning was cut short" in page.wait(lambda: page["#notices"].text)
            assert page["#tally"].text == "3 of 4 checked" and page["#learn"].is_enabled()
            labels = read_questions(page.download("#labels", saved / "labels.csv"))
    assert len(labels) == 3 and not (tmp_path / "work/models").exists()
    for own in labels:
        np.testing.assert_allclose(own.marks, truth[own.image], atol=2.5)


@pytest.mark.slow
def test_a_lesson_counts_the_rest_and_can_be_put_aside(many_model, tmp_path):
    truth = spots.write(photos := tmp_path / "photos", 9)
    flags = f"--model={many_model}", f"--workdir={tmp_path / 'work'}"
    with browser.opened(saved := tmp_path / "saved") as page:
        label_and_interrupt_learning(page, flags, photos, truth, 6)
        with browser.serving(*flags) as (address, _):
            page.driver.get(address)
            page.wait(page["#learn"].is_displayed)
            page["#learn"].click()
            page.wait(lambda: "Training" in page["#stage"].text)
            page.wait(lambda: page["#learned"].text or page["#learn-problem"].text)
            assert "spots are there?”: learned" in page["#learned"].text and "6 photographs" in page["#learned"].text
            page.wait_until_counted(9)
            rows = {row["image"]: row for row in rows_of(page.download("#spreadsheet", saved / "counts.xlsx"))}
            assert {name: rows[name]["count"] for name in truth} == {name: len(own) for name, own in truth.items()}
            assert [rows[name]["checked"] for name in truth] == [True] * 6 + [False] * 3
            assert page["#model option:checked"].text == "Lesson 1: spot"
            page["#model option"].click()
            page.wait(lambda: page["#totals"].text != f"spot {sum(map(len, truth.values()))}")
