"""The camera driver and the real SDK, on recordings and on a software device."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace

import numpy as np
import psutil
import pyrealsense2 as rs
import pytest
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from jostle.core.errors import CameraError, InputError
from jostle.core.frame import Calibration, Frame
from jostle.drivers.realsense import RealSense
from jostle.drivers.realsense.optics import Optics
from jostle.drivers.realsense.worker import Worker
from jostle.vision.stills import temporal_median
from tests.drivers.plugged import FPS, SERIAL
from tests.drivers.recordings import SoftwareCamera, intrinsics, write_recording
from tests.helpers import CAMERA, render_boxes

LIVE = {"serial": SERIAL, "fps": FPS, "warm_up": 0}
GREY = 255 * 0.2**0.45
"""What the software device's automatic modes make of any light."""


@pytest.fixture
def room(tmp_path, monkeypatch):
    """Call it to change what the software device sees and does."""
    state = {"plugged": True, "hung": False, "light": 4, "kelvin": 3400, "metres": 0.7, "focal": 70}

    def change(**news):
        state.update(news)
        (tmp_path / "next").write_text(json.dumps(state))
        (tmp_path / "next").replace(tmp_path / "room.json")

    change()
    start = f"from tests.drivers.plugged import plug_in\nplug_in({str(tmp_path)!r})"
    (tmp_path / "sitecustomize.py").write_text(start)
    monkeypatch.syspath_prepend(tmp_path)
    return change


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_real_d435_recording(shared):
    path = shared / "data/realsense/single_depth_color_640x480.bag"
    with RealSense(recording=path, median_of=1).open() as camera:
        frame = camera.capture()
    stated = 613.204, 613.419, 319.939, 239.183
    assert astuple(frame.calibration)[:4] == pytest.approx(stated, abs=1e-3)
    assert frame.calibration.depth_scale == 0.001 and frame.calibration.T_world_camera is None

    config, pipeline = rs.config(), rs.pipeline()
    config.enable_device_from_file(str(path))
    pipeline.start(config)
    theirs = rs.align(rs.stream.color).process(pipeline.wait_for_frames(60_000))
    metres = np.array(theirs.get_depth_frame().get_data()) / 1000
    assert np.array_equal(frame.color, theirs.get_color_frame().get_data())
    pipeline.stop()
    both = (metres > 0) & (frame.depth > 0)
    assert both.mean() > 0.95 and np.median(np.abs(frame.depth - metres)[both]) < 0.008


@pytest.mark.parametrize("unit", [0.001, 0.00025])
def test_a_rendered_recording_has_its_metres_and_intrinsics(tmp_path, unit):
    pinhole = replace(CAMERA, fx=605, cx=322.25, depth_scale=unit)
    true, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0.3)], camera=pinhole)
    glitch = replace(true, depth=true.depth / 2)
    path = write_recording(tmp_path / "a.db3", [true, true, glitch], fps=90)
    with RealSense(recording=path, median_of=3).open() as camera:
        began = time.time()
        frame, more = camera.capture(), camera.exposures(3)
    assert astuple(frame.calibration) == (605, 600, 322.25, 239.5, unit, None, ())
    assert np.array_equal(frame.color, true.color) and np.array_equal(frame.depth, true.depth)
    assert sorted(np.array_equal(each, true.depth) for each in more) == [False, True, True]
    assert frame.time > began


@pytest.mark.parametrize(
    "model",
    ["brown_conrady", "inverse_brown_conrady", "modified_brown_conrady", "kannala_brandt4"],
)
def test_colour_and_depth_meet_where_a_pinhole_would_see_them(model):
    """A spot on a card before a wall, seen by a bent colour lens and a depth sensor set apart."""
    pinhole, sensor = Calibration(150, 152, 81, 59, 0.00025), Calibration(110, 110, 99, 76)
    lens = intrinsics(pinhole, (120, 160), model, (0.6, -0.1, 0.004, 0.004, 0))
    T_color_depth = np.eye(4)
    T_color_depth[:3, :3] = Rotation.from_rotvec((0.02, -0.03, 0.01)).as_matrix()
    T_color_depth[:3, 3] = 0.03, 0.01, -0.005
    device = SoftwareCamera(lens, intrinsics(sensor, (150, 200)), 1, T_color_depth=T_color_depth)
    optics = Optics(
        *(device.profiles[k].as_video_stream_profile() for k in ("color", "depth")), 25e-5
    )

    spot = np.array([-0.17, -0.11, 0.5])
    v, u = np.indices((120, 160))
    shown = rs.rs2_project_point_to_pixel(lens, list(spot))
    assert np.linalg.norm(shown - pinhole.project(spot)) > 1.5
    color = 255 * np.exp(-((u - shown[0]) ** 2 + (v - shown[1]) ** 2) / 8)
    y, x = np.indices((150, 200))
    rays = np.dstack([(x - 99) / 110, (y - 76) / 110, np.ones(x.shape)]) @ T_color_depth[:3, :3].T
    card, wall = ((z - T_color_depth[2, 3]) / rays[..., 2] for z in (0.5, 0.8))
    on_card = np.linalg.norm(rays * card[..., None] + T_color_depth[:3, 3] - spot, axis=-1) < 0.04
    units = pinhole.depth_to_units(np.where(on_card, card, wall))
    frame = optics.frame(np.dstack([color] * 3).astype(np.uint8), units, None)

    for weights in frame.color[..., 0], np.abs(frame.depth - 0.5) < 0.01:
        centre = np.average(u, weights=weights), np.average(v, weights=weights)
        assert centre == pytest.approx(pinhole.project(spot), abs=0.3)
    readings = frame.depth[frame.depth > 0]
    assert np.minimum(np.abs(readings - 0.5), np.abs(readings - 0.8)).max() < 0.0003
    assert frame.depth[50:100, 70:130].all()
    assert not frame.depth[[0, 0, -1, -1], [0, -1, 0, -1]].any()


def test_depth_that_was_recorded_aligned_is_straightened_with_its_colour():
    lens = intrinsics(
        Calibration(75, 75, 40, 30), (60, 80), "modified_brown_conrady", [0.4] + [0] * 4
    )
    device = SoftwareCamera(lens, lens, 1)
    optics = Optics(
        *(device.profiles[k].as_video_stream_profile() for k in ("color", "depth")), 0.001
    )
    ramp = np.tile(3 * np.arange(80, dtype=np.uint8), (60, 1))
    frame = optics.frame(np.dstack([ramp] * 3), ramp.astype(np.uint16) + 500, None)
    row = frame.color[30, 6:-6, 0].astype(int)
    assert np.abs(row - ramp[30, 6:-6]).max() > 6
    assert 1000 * frame.depth[30, 6:-6] - 500 == pytest.approx(row, abs=2.5)


def test_the_median_is_a_reading_that_most_images_have():
    pixels = np.array([[0, 500, 900, 500], [0, 0, 0, 700], [500, 900, 900, 500], [3, 0, 1, 2]])
    assert temporal_median(list(pixels.T)).tolist() == [500, 0, 500, 2]


def test_frames_are_fresh_and_exposure_is_locked_until_the_light_changes(room):
    with RealSense(**LIVE).open() as camera:
        camera.reconnect()
        first = camera.capture()
        assert first.color.shape == (60, 80, 3) and first.color == pytest.approx(GREY, rel=0.08)
        room(metres=0.60025, light=6, kelvin=4000)
        moved = camera.capture()
        assert moved.depth == pytest.approx(0.60025)
        assert moved.color[..., 1].mean() > 1.15 * first.color[..., 1].mean()
        assert moved.color[..., 2].mean() > 1.05 * moved.color[..., 0].mean()
        room(light=0.4)
        assert camera.capture().color == pytest.approx(GREY, rel=0.08)


def test_a_camera_that_stays_automatic_gives_no_frame(room):
    room(stuck_on=["enable_auto_exposure"])
    with RealSense(**LIVE).open() as camera, pytest.raises(CameraError, match="with its exposure"):
        camera.capture()


def test_a_reconnect_ends_a_hung_call_and_keeps_the_intrinsics(room, tmp_path):
    with RealSense(**LIVE).open() as camera, ThreadPoolExecutor(1) as threads:
        *_, first = (camera.capture() for _ in range(4))
        pid = int((tmp_path / "pid").read_text())
        room(hung=True)
        eventually((tmp_path / "hanging").exists)
        hung = threads.submit(camera.capture)
        room(hung=False, plugged=False)
        for _ in range(2):
            with pytest.raises(CameraError, match="none is plugged in"):
                camera.reconnect()
        assert isinstance(hung.exception(), CameraError) and has_ended(pid)
        assert not (tmp_path / "reset").exists()
        room(plugged=True, focal=70.4)
        threads.submit(camera.reconnect).result()
        threads.shutdown()  # The process must outlive the thread that started it.
        assert astuple(camera.capture().calibration) == astuple(first.calibration)
        assert (tmp_path / "reset").exists()
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_a_camera_whose_first_frame_is_always_turned_down_is_reset(room, tmp_path):
    with RealSense(**LIVE).open() as camera:
        for _ in range(3):
            assert not (tmp_path / "reset").exists()
            camera.reconnect(), camera.capture()
    assert (tmp_path / "reset").exists()


def test_a_missing_or_wrong_serial_is_answered_with_the_right_ones(room):
    with pytest.raises(ValidationError, match=f"plugged in: {SERIAL}"):
        RealSense()
    with RealSense(serial="7").open() as camera, pytest.raises(CameraError, match=f"7.*{SERIAL}"):
        camera.reconnect()


def test_the_process_survives_ctrl_c_but_not_its_parent_even_when_hung(room, tmp_path):
    program = f"""
import signal, sys
sys.path[:0] = {sys.path!r}
from jostle.drivers.realsense import RealSense
signal.signal(signal.SIGINT, lambda *_: None)
with RealSense(**{LIVE!r}).open() as camera:
    while True:
        print(camera.capture().depth.shape, "pyrealsense2" in sys.modules, flush=True)
        input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", program], process_group=0, **pipes) as parent:
        assert parent.stdout.readline() == "(60, 80) False\n"
        os.killpg(parent.pid, signal.SIGINT)
        parent.stdin.write("\n")
        assert parent.stdout.readline() == "(60, 80) False\n"
        room(hung=True)
        eventually((tmp_path / "hanging").exists)
        parent.kill()
    eventually(lambda: has_ended(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    ("blow", "seconds", "cause"),
    [(signal.SIGSTOP, 0.1, "hung"), (signal.SIGSEGV, 60, "Segmentation fault")],
)
def test_a_hang_or_a_crash_is_an_error(room, tmp_path, blow, seconds, cause):
    with Worker("live.survey") as worker, pytest.raises(CameraError, match=cause):
        os.kill(int((tmp_path / "pid").read_text()), blow)
        worker.ask(seconds)


@pytest.mark.parametrize(
    ("error", "remedy"),
    [("ModuleNotFoundError", r"\[realsense\]"), ("ImportError('libusb')", "apt install")],
)
def test_an_sdk_that_does_not_load_says_how_to_mend_it(tmp_path, monkeypatch, error, remedy):
    (tmp_path / "pyrealsense2.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=remedy), RealSense(serial=SERIAL).open():
        pass


def test_a_recording_that_cannot_be_played_is_refused_on_entering(tmp_path):
    frame = Frame(np.zeros((48, 64, 3), np.uint8), np.ones((48, 64)), CAMERA.scaled(0.1, 0.1))
    path = write_recording(tmp_path / "a.db3", [frame], streams=["depth"])
    with pytest.raises(InputError, match=r"a\.db3.*no color"), RealSense(recording=path).open():
        pass
    with pytest.raises(ValidationError, match="not both"):
        RealSense(recording=path, serial=SERIAL)
