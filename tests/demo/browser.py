"""Starts `tfcount demo` and a headless Chromium, and uses the page as a person would."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
DRIVER = shutil.which("chromedriver")
_FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@contextlib.contextmanager
def serving(*flags):
    """Yields the page's address."""
    command = [sys.executable, "-m", "tfcount", "demo", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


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


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def wait(self, condition, seconds=240):
        waiting = WebDriverWait(self.driver, seconds, 0.05, [StaleElementReferenceException])
        return waiting.until(lambda _: condition())

    def wait_until_counted(self, number):
        self.wait(lambda: len(self.all("li b")) == number and not self["#doing"].text)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def ask(self, question):
        self["#question"].clear()
        self["#question"].send_keys(f"{question}\n")

    def choose(self, name):
        next(button for button in self.all("li button") if button.get_attribute("title") == name).click()
        self.wait(lambda: self["#name"].text == name)

    def press(self, *points):
        """Clicks at one point of the photograph, or drags between two. Then waits for the count to follow."""
        before, actions = self["#answer"].text, webdriver.ActionChains(self.driver, duration=0)
        script = (
            "const p = new DOMPoint(...arguments[1]).matrixTransform(arguments[0].getScreenCTM()); return [p.x, p.y]"
        )
        start, end = (self.driver.execute_script(script, self["#picture"], at) for at in (points[0], points[-1]))
        actions.w3c_actions.pointer_action.move_to_location(*start).pointer_down().move_to_location(*end).pointer_up()
        actions.perform()
        self.wait(lambda: self["#answer"].text != before, 20)

    def boxes(self):
        """Returns those that count."""
        script = "return [...document.querySelectorAll('.marks rect:not(.removed)')].map((box) => box.getBBox())"
        return [[b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]] for b in self.driver.execute_script(script)]
