"""Headless Chromium that can reach no network, for the report's tests and benchmark."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1300,1000"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def programs():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    return browser, shutil.which("chromedriver")


@contextmanager
def chromium():
    """Both programs are named, so Selenium downloads nothing."""
    options = webdriver.ChromeOptions()
    options.binary_location, driver = programs()
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def text(browser, id):
    return browser.execute_script("return document.getElementById(arguments[0]).textContent", id)


def wait_for_frame(browser):
    """Until the chosen episode's picture is drawn."""
    drawn = "const photo = document.getElementById('photo'); return photo.naturalWidth > 0"
    WebDriverWait(browser, 60, 0.02).until(
        lambda _: text(browser, "caption").startswith("Frame") and browser.execute_script(drawn)
    )
