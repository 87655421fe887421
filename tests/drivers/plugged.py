"""A camera for the real SDK to find, in the driver's own process. A file tells it of its room.

Like a D435, it shows its scene late and its settings later, and hides the values that its
automatic modes choose.
"""

import ctypes
import json
import os
import threading
import time
from collections import deque
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

from jostle.core.frame import Calibration
from tests.drivers.recordings import SoftwareCamera, intrinsics

SERIAL, FPS = "012345678901", 90
OPTIONS = {
    "enable_auto_exposure": (0, 1, 1, 1),
    "enable_auto_white_balance": (0, 1, 1, 1),
    "exposure": (1, 10000, 1, 156),
    "gain": (0, 128, 1, 64),
    "white_balance": (2800, 6500, 10, 4600),
}


def plug_in(folder):
    room = Path(folder, "room.json")
    Path(folder, "pid").write_text(str(os.getpid()))
    rs.device.hardware_reset = lambda _: Path(folder, "reset").touch()

    def query_devices(_):
        """A context does not list the software devices that are added to it."""
        found, state = [], json.loads(room.read_text())
        if state["plugged"]:
            color = intrinsics(Calibration(state["focal"], state["focal"], 40, 30), (60, 80))
            depth = intrinsics(Calibration(40, 40, 32, 24), (48, 64))
            camera = SoftwareCamera(color, depth, 0.00025, FPS, T_color_depth=np.eye(4))
            camera.device.register_info(rs.camera_info.serial_number, SERIAL)
            for name, values in OPTIONS.items():
                span = rs.option_range()
                span.min, span.max, span.step, span.default = values
                camera.sensors["color"].add_option(getattr(rs.option, name), span)
            found.append(camera.device)
            threading.Thread(target=_film, args=(camera, room), daemon=True).start()
        return found

    rs.context.query_devices = query_devices


def color_of(room, settings):
    """The RGB that a grey table has. `room` may name the sensor's faults too."""
    now = settings | dict.fromkeys(room.get("stuck_on", ()), 1)
    exposure = now["exposure"] % room.get("wraps_at", np.inf)
    level = room["light"] * exposure * 2 ** (now["gain"] / 24 - 64 / 24) / 500
    level = 0.2 if now["enable_auto_exposure"] else level
    tint = 1 if now["enable_auto_white_balance"] else now["white_balance"] / room["kelvin"]
    return 255 * np.minimum(level * np.array([tint, 1, 1 / tint]), 1) ** 0.45


def _film(camera, room):
    on_the_way, settings = deque(maxlen=5), deque(maxlen=7)
    while True:
        time.sleep(1 / FPS)
        state = json.loads(room.read_text())
        if state["hung"]:
            room.with_name("hanging").touch()
            ctypes.PyDLL(None).sleep(600)  # It keeps Python's lock.
        sensor = camera.sensors["color"]
        settings.append({key: sensor.get_option(getattr(rs.option, key)) for key in OPTIONS})
        color = color_of(state, settings[0])
        on_the_way.append((np.tile(color, (60, 80, 1)), np.full((48, 64), state["metres"])))
        for kind, image in zip(("color", "depth"), on_the_way[0], strict=True):
            camera.show(kind, image.astype(np.uint8) if kind == "color" else image, time.time())
