"""The page's whole round, in Chromium, with tiny models."""

import os
import shutil
import zipfile

import numpy as np
import openpyxl
import pytest

from tests.demo import browser
from tests.support import spots
from tfcount.formats.questions import read_questions

pytestmark = pytest.mark.skipif(
    not (browser.CHROMIUM and browser.DRIVER) and not os.environ.get("CI"), reason="Needs chromium and chromedriver."
)
MARKUP = "<img src=x onerror=alert(1)>.png"


def centre(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]


def correct(page, name, true_boxes):
    page.choose(name)
    while wrong := page.boxes():
        page.press(centre(wrong[0]))
    first, *others = np.clip(true_boxes, 1, spots.SIDE - 1).tolist()
    page.press(first[:2], first[2:])
    for box in others:
        page.press(centre(box))
    assert page["#answer"].text == f"spot: {len(true_boxes)}"


def download(page, button, file):
    page[button].click()
    page.wait(file.exists, 30)
    return file


def test_from_upload_through_correction_and_learning_to_download(many_model, tiny_captioner, tmp_path):
    truth = spots.write(photos := tmp_path / "photos", 9)
    shutil.move(photos / "8.png", photos / MARKUP)
    truth[MARKUP] = truth.pop("8.png")
    (photos / "broken.jpg").write_bytes(b"no picture")
    flags = f"--model={many_model}", f"--captioner={tiny_captioner}", f"--workdir={tmp_path / 'work'}"
    with browser.serving(*flags) as address, browser.opened(saved := tmp_path / "saved") as page:
        page.driver.get(address)
        page["#files"].send_keys("\n".join(str(photos / name) for name in (*truth, "broken.jpg")))
        page.wait(lambda: len(page.all("li")) == 10)
        page.ask("Who is <b>it</b>?")
        assert "Who is <b>it</b>?" in page.wait(lambda: page["#question-problem"].text)
        page.ask("How many spots are there?")
        page.wait_until_counted(9)
        assert "broken.jpg\nnot an image" in page["li"].text and not page["#question-problem"].text
        assert MARKUP in [span.get_attribute("textContent") for span in page.all("li span")]

        page.choose("7.png")
        page.press([20, 100], [150, 100.5])  # A thin box
        assert page.boxes()[-1][2] == pytest.approx(150, abs=1) and page["#tally"].text == "1 of 9 checked"
        page["#undo"].click()
        page.wait(lambda: page["#tally"].text == "0 of 9 checked")

        for name in list(truth)[:6]:
            correct(page, name, truth[name])
        page.press(centre(page.boxes()[0]))
        page["#undo"].click()
        page.wait(lambda: page["#answer"].text == "spot: 1")
        page.driver.refresh()
        page.wait(lambda: page["#tally"].text == "6 of 9 checked")
        np.testing.assert_allclose(page.boxes(), truth["5.png"], atol=1.5)

        page["#learn"].click()
        page.wait(lambda: page["#learned"].text or page["#learn-problem"].text)
        assert "spots are there?”: learned" in page["#learned"].text and "6 photographs" in page["#learned"].text
        page.wait_until_counted(9)

        headings, *cells = openpyxl.load_workbook(download(page, "#spreadsheet", saved / "counts.xlsx")).active.values
        rows = {row[0]: dict(zip(headings, row, strict=True)) for row in cells}
        assert {name: rows[name]["count"] for name in truth} == {name: len(own) for name, own in truth.items()}
        assert [rows[name]["checked"] for name in truth] == [True] * 6 + [False] * 3
        with zipfile.ZipFile(download(page, "#drawings", saved / "drawings.zip")) as archive:
            assert {rows[name]["drawing"] for name in truth} == set(archive.namelist()) - {"counts.xlsx"}
        labels = read_questions(download(page, "#labels", saved / "labels.csv"))
        assert len(labels) == 6
        for label in labels:
            np.testing.assert_allclose(label.marks, truth[label.image], atol=2.5)

        page["#caption-tab"].click()
        page.wait(lambda: page.all("#words button"))[0].click()
        assert page.all(".lit rect") and page["#words button"].get_attribute("aria-pressed") == "true"
        page["#count-tab"].click()
        page["[data-example]"].click()
        page.wait(lambda: page["#name"].text == "coins.jpg" and page["#answer"].text.startswith("coin: "))

        page.resize(360, 740)
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
        fetched = page.driver.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert all(name.startswith(address) for name in fetched) and page.driver.get_log("browser") == []
