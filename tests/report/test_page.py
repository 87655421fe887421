"""The page, in a real browser."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from jostle.core.actions import Grasp, Push
from jostle.core.transforms import apply
from jostle.report.page import write_report
from jostle.storage.audits import add_audit
from jostle.storage.exclusions import exclude
from jostle.storage.store import Store
from jostle.vision.metrics import Scores
from tests import shapes
from tests.helpers import CAMERA, contents, tiny_episode, tiny_labels, untrained_model, verdict
from tests.report.browser import chromium, programs, text, wait_for_frame
from tests.report.nights import at, audit_of, run

SCRIPT = "</script><img src=x onerror=alert(1)>"
NAMES = shapes.ODD_NAME, "it's $(ls)", "-plain", "excluded"
"""From the most doubtful."""
PUSH = Push(before=0, start=(0.45, -0.1, 0.02), end=(0.5, 0.1, 0.02))
GRASP = Grasp(before=1, position=(0.5, 0, 0.02), success=False, outcome="empty", shape=SCRIPT)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    store = Store.create(tmp_path_factory.mktemp("night") / "<i>store")
    fields = {"model": "starter", "actions": (PUSH, GRASP), "fault": SCRIPT}
    scores = Scores(*[91.5] * 7).as_dict()
    judged = verdict(True).model_copy(update={"current": scores, "candidate": scores})
    with run(store, 0, 9, "arm_lost", SCRIPT) as journal:
        for hour, (place, confidence) in enumerate([(3, 0.0), (0, 0.2), (2, 0.9), (1, 0.6)], 1):
            with at(hour):
                shapes.add_drawings(store, NAMES[place], hour, confidence=confidence, **fields)
                journal.add("fault", SCRIPT, retry="again in 4 s")
        with at(5):
            store.models.add(untrained_model(tmp_path_factory.mktemp("model")), judged, 4)
    exclude(store, ["excluded"], SCRIPT)
    add_audit(store, audit_of([9, 5, 8, 3, 7, 4]))
    return store


@pytest.fixture(scope="module")
def opened(night, tmp_path_factory):
    if not all(programs()):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium and driver")
    written = write_report(night, tmp_path_factory.mktemp("written"))[0].parent
    moved = shutil.move(written, tmp_path_factory.mktemp("moved") / "100% #1")
    with chromium() as browser:
        yield browser, (moved / "index.html").as_uri()


@pytest.fixture
def page(opened):
    browser, address = opened
    browser.get("about:blank"), browser.get(address)
    wait_for_frame(browser)
    yield browser
    browser.execute_script("localStorage.clear()")
    for override in ("clearDeviceMetricsOverride", "setEmulatedMedia"):
        browser.execute_cdp_cmd(f"Emulation.{override}", {})
    assert browser.get_log("browser") == []  # No error, and nothing refused or missing.


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()
    wait_for_frame(page)


def all_of(page, selector):
    return page.find_elements("css selector", selector)


def test_it_leads_with_the_four_answers_and_draws_every_picture(page):
    headlines = [each.text for each in all_of(page, ".headline")]
    assert headlines[0].startswith("No: it stopped") and headlines[1] == "4 episodes, 12 frames"
    assert headlines[2] == "Yes: +6.0 points in an audit" and headlines[3][0].isdigit()
    assert [len(all_of(page, each)) for each in (".chart", ".three img", "#faults tr")] == [3, 3, 4]
    assert all(each.get_property("naturalWidth") for each in all_of(page, "img"))
    assert "not true accuracy" in text(page, "models") and "91.5" in text(page, "models")
    assert "82.9 to 89.1" in text(page, "audit") and "0% to 49%" in text(page, "grasps")


def test_users_text_shows_as_text(page):
    assert page.find_element("id", "title").text == shapes.ODD_NAME
    assert shapes.ODD_NAME in page.find_element("id", "comparison").text
    assert page.find_element("tag name", "h1").text == "<i>store"
    press(page, Keys.RIGHT)
    assert all(
        SCRIPT in text(page, id) for id in ("answers", "alerts", "faults", "about", "caption")
    )
    assert f"{SCRIPT}; again in 4 s" in text(page, "faults")
    assert not all_of(page, "b, i, [onerror]")


def test_keys_step_through_frames_and_episodes_from_the_most_doubtful(page):
    assert [each.text for each in all_of(page, "#list span:first-child")] == list(NAMES)
    photos = set()
    for frame in (1, 2, 3, 3):
        assert text(page, "caption").startswith(f"Frame {frame} of 3")
        photos.add(page.find_element("id", "photo").get_attribute("src"))
        press(page, Keys.RIGHT)
    assert len(photos) == 3
    press(page, "jjk")
    assert text(page, "title") == NAMES[1] and text(page, "caption").startswith("Frame 1 ")
    page.find_element("id", "find").send_keys("EXC", Keys.ENTER)
    wait_for_frame(page)
    assert text(page, "title") == "excluded" and f"excluded: {SCRIPT}" in text(page, "about")


def test_masks_doubt_and_actions_lie_where_they_belong_and_can_be_hidden(page):
    covered = """
        const image = document.getElementById(arguments[0]), canvas = new OffscreenCanvas(320, 240);
        const pen = canvas.getContext("2d");
        pen.drawImage(image, 0, 0);
        return [...pen.getImageData(0, 0, 320, 240).data.filter((_, at) => at % 4 == 3)];"""
    _, ids, unsure = shapes.drawing(20)
    for layer, wanted in (("masks", ids > 0), ("unsure", unsure)):
        opacity = np.reshape(page.execute_script(covered, layer), ids.shape)
        np.testing.assert_array_equal(opacity > 0, wanted)
    ends = apply(np.linalg.inv(CAMERA.T_world_camera), np.array([PUSH.start, PUSH.end]))
    drawn = all_of(page, "path.push")[0].get_attribute("d").split("M")[1].replace("L", " ").split()
    np.testing.assert_allclose(
        np.float64(drawn), CAMERA.scaled(0.5, 0.5).project(ends).flat, atol=0.1
    )
    press(page, Keys.RIGHT)
    assert len(all_of(page, "path.grasp.failed")) == 1 and not all_of(page, "path.push")
    for key, layer in zip("mua", ("masks", "unsure", "actions"), strict=True):
        assert page.find_element("id", layer).is_displayed()
        press(page, key)
        assert not page.find_element("id", layer).is_displayed()


def test_marks_make_a_command_that_works(page, night, jostle, tmp_path):
    press(page, "xjxjxkx")
    name, verb, path, *rest = shlex.split(page.find_element("id", "command").text)
    assert (name, path) == ("jostle", str(night.path))
    copy = Store(shutil.copytree(path, tmp_path / "copy"))
    assert jostle(verb, copy.path, *rest)[0] == 0
    assert copy.excluded() == set(NAMES) - {NAMES[1]}


def test_marks_outlive_a_reload_and_a_new_report_until_they_are_done(page, jostle, store):
    def marked():
        page.refresh()
        wait_for_frame(page)
        return [each.text for each in all_of(page, ".marked span:first-child")]

    press(page, "xjx")
    line = text(page, "command")
    assert marked() == list(NAMES[:2]) and text(page, "command") == line
    assert page.find_element("id", "mark").is_selected()
    for name in NAMES[:2]:
        store.add_episode(tiny_episode(), name)
    page.get(write_report(store)[0].as_uri())
    assert marked() == []  # The same names, in another store.
    press(page, "xjx")
    exclude(store, [NAMES[1]])
    write_report(store)
    assert marked() == [NAMES[0]] and not page.find_element("id", "undo").is_displayed()
    press(page, "j")
    assert jostle(*shlex.split(page.find_element("id", "undo-command").text)[1:])[0] == 0
    write_report(store)
    assert store.excluded() == set() and marked() == [NAMES[0]]
    page.find_element("id", "unmark").click()
    assert marked() == []


def test_a_browser_that_keeps_nothing_still_marks_and_says_so(page):
    page.execute_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    press(page, "x")
    assert page.find_element("id", "unsaved").is_displayed() and len(all_of(page, ".marked")) == 1


@pytest.mark.parametrize(
    ("width", "scheme"),
    [(320, "light"), (320, "dark"), (630, "light"), (910, "dark"), (1090, "dark")],
)
def test_all_text_can_be_read(page, width, scheme):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    page.refresh()
    wait_for_frame(page)
    press(page, "xjjj")
    found = page.execute_script(Path(__file__).with_name("legibility.js").read_text())
    assert found["faults"] == [] and found["inCharts"] > 30
    assert (found["paper"] < 0.1) == (scheme == "dark")


def test_it_replaces_only_its_own_files_and_draws_only_what_is_new(jostle, store, tmp_path):
    assert jostle("report", store.path)[1].endswith("work/report/index.html\n")
    out = tmp_path / "out"
    for name in ("kept", "labelled later", "damaged"):
        store.add_episode(tiny_episode(), name)
    shutil.rmtree(store.episode_folder("damaged") / "color/c")
    assert jostle("report", store.path, "--out", out)[0] == 0
    assert "1 episode cannot be read: damaged" in (out / "index.html").read_text()
    (out / "episodes/mine.js").write_text("mine")
    before = {path: path.stat().st_mtime_ns for path in out.glob("episodes/*")}
    store.add_labels("labelled later", tiny_labels(), "starter", {})
    jostle("report", store.path, "--out", out)
    after = {path: path.stat().st_mtime_ns for path in out.glob("episodes/*")}
    assert len(after) == 3 and len(before.items() & after.items()) == 2

    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    assert "already there" in jostle("report", store.path, "--out", tmp_path / "site")[2]
    assert contents(tmp_path / "site") == {tmp_path / "site/index.html": b"mine"}
    assert "not for this" in jostle("report", store.path, "--out", store.path / "episodes/x")[2]
