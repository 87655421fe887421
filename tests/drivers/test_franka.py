import os
import re
import shlex
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jostle.drivers.franka.waypoints import PERIOD_S, waypoints
from jostle.robot.devices import Trajectory
from tests.workflow.runs import LOOPBACK_ONLY, need_namespaces

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_driver_against_franky_sim_with_only_loopback():
    need_namespaces()
    cases = Path(__file__).with_name("franka_at_the_wire.py")
    command = [
        *LOOPBACK_ONLY,
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        cases,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_command_replaces_the_fr3s_build_with_the_pandas(tmp_path):
    """On a folder that is laid out as franky's index is, and has a newer release too."""
    pinned = re.search(r"franky-control==(.+)", (ROOT / "constraints.txt").read_text())[1]
    pandas = f"{pinned}+libfranka.0.9.2"
    venv.create(tmp_path / "venv")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (index := tmp_path / "index/franky-control").mkdir(parents=True)
    for release in pinned, pandas, "9.0+libfranka.0.9.2":
        name = f"franky_control-{release}"
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: franky-control\nVersion: {release}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "".join(f"{name}.dist-info/{f},,\n" for f in ("METADATA", "WHEEL", "RECORD")),
        }
        with zipfile.ZipFile(index / f"{name}-py3-none-any.whl", "w") as wheel:
            for file, text in files.items():
                wheel.writestr(f"{name}.dist-info/{file}", text)
            if release == pinned:
                wheel.extractall(site)
    (index / f"franky_control-{pinned}-py3-none-any.whl").unlink()
    links = (f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in index.glob("*.whl"))
    (index / "index.html").write_text("".join(links))

    manual = (ROOT / "docs/drivers.md").read_text().replace("\\\n", "")
    (command,) = re.findall(r"^\.venv/bin/pip (.*franky-control)$", manual, re.MULTILINE)
    words = shlex.split(re.sub(r"https://\S+", index.parent.as_uri(), command))
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv"]
    alone = {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    assert "--index-url" in words, "or PyPI would be asked"
    subprocess.run([*pip, *words], cwd=ROOT, env=alone | {"PIP_NO_CACHE_DIR": "1"}, check=True)
    assert [each.name for each in site.glob("franky*")] == [f"franky_control-{pandas}.dist-info"]


@given(st.integers(3, 60), st.floats(1e-4, 0.2), st.floats(0, 0.05))
def test_waypoints_stay_on_the_path_and_never_ask_for_a_run_up(count, period, step):
    along = np.linspace(0, 1, count)
    joints = step * count * np.column_stack([along, along**2])
    positions, velocities = waypoints(Trajectory(joints, np.arange(count) * period, 20))
    np.testing.assert_allclose(positions[[0, -1]], joints[[0, -1]], atol=1e-9)
    np.testing.assert_allclose(positions[:, 1], np.interp(positions[:, 0], *joints.T), atol=1e-9)
    assert not velocities[[0, -1]].any() and velocities.min() >= -1e-9
    assert np.abs(np.diff(velocities, axis=0)).max() / PERIOD_S <= 2 + 1e-6
