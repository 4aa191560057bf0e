"""Starts `tfcount demo` and a headless Chromium, and uses the page as a person would."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
DRIVER = shutil.which("chromedriver")
_FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@contextlib.contextmanager
def serving(*flags):
    """Yields the page's address, and the server's process."""
    command = [sys.executable, "-m", "tfcount", "demo", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/\?token=\w+", process.stdout.readline())[0], process
        finally:
            is_running = process.poll() is None
            process.terminate()
    assert process.returncode == 0 or not is_running


@contextlib.contextmanager
def opened(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_FLAGS.split(), "disable-sync", "no-proxy-server", *["no-sandbox"] * is_root):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        page = Page(driver)
        page.resize(1280, 800)
        yield page


def centre(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def wait(self, condition, seconds=180):
        waiting = WebDriverWait(self.driver, seconds, 0.05, [StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def wait_until_counted(self, number):
        self.wait(lambda: len(self.all("li b")) == number and not self["#doing"].text)

    def wait_for_marks(self, number):
        self.wait(lambda: len(self.boxes()) == number and "Looking" not in self["#range"].text, 60)

    def resize(self, width, height, is_phone=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1 + is_phone, "mobile": is_phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})

    def add(self, *files):
        self["#files"].send_keys("\n".join(map(str, files)))

    def ask(self, question):
        self["#question"].clear()
        self["#question"].send_keys(f"{question}\n")

    def choose(self, name):
        next(button for button in self.all("li button") if button.get_attribute("title") == name).click()
        self.wait(lambda: self["#name"].text == name)

    def use(self, tool):
        self[f"[data-tool={tool}]"].click()

    def keys(self, *keys):
        self["#picture"].send_keys(*keys)

    def on_screen(self, point):
        script = "const p = new DOMPoint(...arguments[1]).matrixTransform(arguments[0].getScreenCTM())"
        return self.driver.execute_script(f"{script}; return [p.x, p.y]", self["#picture"], list(point))

    def mouse(self, kind, x, y, **more):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, **more})

    def press(self, *points, slip=0):
        """Clicks at one point of the photograph, or drags between two."""
        (x0, y0), (x1, y1) = self.on_screen(points[0]), self.on_screen(points[-1])
        self.mouse("mouseMoved", x0, y0)
        self.mouse("mousePressed", x0, y0, button="left", clickCount=1)
        self.mouse("mouseMoved", x1 + slip, y1 + slip, button="left")
        self.mouse("mouseReleased", x1 + slip, y1 + slip, button="left", clickCount=1)

    def correct(self, *points):
        """Presses, and waits for the marks to follow."""
        before = self.boxes()
        self.press(*points)
        self.wait(lambda: self.boxes() != before, 20)

    def pause(self):
        """A click at the same place is then no longer the second of a double click."""
        time.sleep(0.55)

    def touch(self, *moments):
        """Each moment has the fingers' places on the screen."""
        for at, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if at else "touchStart"
            points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(fingers)]
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def place_of(self, selector):
        return self.driver.execute_script("return arguments[0].getBoundingClientRect()", self[selector])

    def boxes(self, selector=".marks g:not(.removed)"):
        """Returns those that count."""
        values = "(box) => ['x', 'y', 'width', 'height'].map((name) => +box.getAttribute(name))"
        found = self.driver.execute_script(f"return [...document.querySelectorAll('{selector} .box')].map({values})")
        return [[x, y, x + width, y + height] for x, y, width, height in found]

    def download(self, button, file):
        self[button].click()
        self.wait(file.exists, 30)
        return file
