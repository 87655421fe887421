"""From the shipped config to a stored episode, through the commands, with drivers that are a lab's
own. Behind them is the simulator, on a plate 2 cm over its table, with depth 2% short."""

import json
import os
import pty
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from jostle.cli.app import main
from jostle.collector.calibration.saved import Saved
from jostle.collector.cell.dry_run import motionless_cell
from jostle.collector.cell.opening import real_devices
from jostle.collector.collect import Collector
from jostle.core.errors import CameraMoved, InputError
from jostle.storage.store import Store
from jostle.vision.points import world_points
from jostle.vision.viewpoint import Viewpoint
from jostle.workflow.config import load_config
from tests.drivers.packages import install
from tests.drivers.twin import ENTRY_POINTS, SIM
from tests.helpers import contents, tiny_episode, tiny_labels
from tests.robot.sweeps import LAB

QUICK = (
    *("grasps=0", "policy=random", "grasping.ranking=top-down", "calibration.poses=12"),
    *("robot.free_speed=0.5", "robot.contact_speed=0.08"),
)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as patch:
        install(patch, folder, ENTRY_POINTS, Path(__file__).parents[2])
        devices = (
            *("arm=null", f"arm={{type: twin, log: {folder}/log}}"),
            *(
                "camera=null",
                "camera={type: twin, depth_error: -0.02}",
                f"calibration.folder={folder}/calibration",
            ),
        )
        config = load_config(LAB[0], [*LAB[1], *(f"collector.{each}" for each in devices + QUICK)])
        (folder / "lab.yaml").write_text(config.as_yaml())
        board = "--set=collector.arm.board=true"
        with pytest.raises(SystemExit, match="0"):
            main(["calibrate", "--allow-motion", f"--config={folder}/lab.yaml", board])
        yield folder


@pytest.fixture
def lab(calibrated, tmp_path):
    (log := calibrated / "log").write_text("")
    folder = shutil.copytree(calibrated / "calibration", tmp_path / "calibration")

    def changed(*changes):
        return [f"collector.{each}" for each in (f"calibration.folder={folder}", *changes)]

    return SimpleNamespace(
        calibration=folder,
        store=tmp_path / "store",
        motions=lambda: log.read_text().split(),
        settings=lambda *changes: load_config(calibrated / "lab.yaml", changed(*changes)).collector,
        options=lambda *changes: [
            f"--config={calibrated}/lab.yaml",
            *(f"--set={each}" for each in changed(*changes)),
        ],
    )


def at_a_terminal(arguments, *answers):
    """Each answer is (the end of a question, what to type). Returns the status, and the screen."""
    ours, theirs = pty.openpty()
    command, screen = [sys.executable, "-m", "jostle", *map(str, arguments)], ""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        answers = list(answers)
        try:
            while True:
                screen += os.read(ours, 4096).decode(errors="replace")
                if answers and answers[0][0] in screen:
                    os.write(ours, answers.pop(0)[1].encode() + b"\n")
        except OSError:
            os.close(ours)
    return process.returncode, screen


def test_the_robot_knows_the_holes_that_the_bare_table_had(lab):
    holes = Viewpoint.load(lab.calibration / "view.npz").holes
    with motionless_cell(lab.settings()) as devices:
        assert holes.shape == (480, 640) and holes.any()
        np.testing.assert_array_equal(devices.table_holes, holes)


def test_the_calibration_is_in_the_frame_of_the_robots_base(lab):
    record = json.loads((lab.calibration / "calibration.json").read_text())
    place = np.array(record["camera"]["T_world_camera"])[:3, 3]
    np.testing.assert_allclose(place, np.add(SIM.camera_position, (0, 0, -0.02)), atol=0.002)
    assert record["table_point"][2] == pytest.approx(-0.02, abs=0.002)
    assert 0 < record["figures"]["held_out_mm"] < 1.5


def test_the_scale_of_depth_is_found_and_corrected_unless_the_calibration_is_older(lab):
    file, settings = lab.calibration / "calibration.json", lab.settings()
    record = json.loads(file.read_text())
    assert record.pop("depth_correction") == pytest.approx(1 / 0.98, abs=0.002)
    with real_devices(settings) as devices:
        camera = Saved.load(settings).applied_to(devices.camera)
        frame, (exposure,) = camera.capture(), camera.exposures(1)
        file.write_text(json.dumps(record))
        as_read = Saved.load(settings).applied_to(devices.camera).capture()
    for depth in frame.depth, exposure:
        heights = world_points(replace(frame, depth=depth))[depth > 0, 2]
        assert np.median(heights) == pytest.approx(0, abs=0.001)
        stored = frame.calibration.depth_from_units(frame.calibration.depth_to_units(depth))
        np.testing.assert_allclose(stored, depth, atol=1e-6)
    assert np.median(world_points(as_read)[as_read.depth > 0, 2]) > 0.012
    assert as_read.calibration.depth_scale == 0.001


def test_doctor_and_a_dry_run_look_and_move_nothing(jostle, lab):
    status, output, _ = jostle("doctor", lab.store, "--json", "--hours", 1, *lab.options())
    assert status == 0 and [each["ok"] for each in json.loads(output)] == [True] * 9, output
    assert not lab.store.exists()
    status, output, _ = jostle("run", lab.store, "--dry-run", *lab.options("arm.objects=3"))
    assert status == 0 and "would push" in output and "would grasp" in output, output
    picture = np.array(Image.open(lab.store / "work/dry-run.png"))
    assert (picture == (255, 230, 0)).all(axis=-1).sum() > 200, "the push is drawn"
    assert lab.motions() == [] and Store(lab.store).episodes() == []


def test_doctor_names_every_failure_and_its_remedy(jostle, lab):
    beam = "robot.keep_out=[{low: [0.45, -0.1, 0.3], high: [0.9, 0.5, 0.4]}]"
    options = *lab.options("arm.knock=3", beam), "--set=finetune.device=gpu", "--hours=1e9"
    status, output, error = jostle("doctor", *options, "--json")
    failed = {each["check"]: each["text"] for each in json.loads(output) if not each["ok"]}
    assert status == 1 and "not ready" in error and lab.motions() == []
    assert "another disk" in failed["disk"] and "keep-out box" in failed["reach"]
    assert "jostle calibrate" in failed["calibration"]
    assert failed.keys() - {"gpu"} == {"disk", "calibration", "reach"}


@pytest.mark.parametrize("command", ["run", "collect", "calibrate"])
def test_nothing_moves_unless_a_person_says_so(jostle, lab, command):
    arguments = [command, *[lab.store] * (command != "calibrate"), *lab.options()]
    status, _, error = jostle(*arguments)
    assert status == 1 and "--allow-motion" in error
    status, screen = at_a_terminal(arguments, ("Type `move`", "y"))
    assert status == 1 and "not confirmed" in screen
    assert lab.motions() == [] and not lab.store.exists()


def test_neither_a_program_nor_the_demo_gets_round_that(jostle, lab, store):
    with pytest.raises(InputError, match="confirmed"):
        Collector(store, lab.settings())
    assert "the demo is simulated" in jostle("demo", lab.store, *lab.options())[2]


def test_a_confirmed_arm_leaves_any_posture_and_its_episode_is_in_the_frame_of_its_base(lab):
    guided = "arm.joints=[0.4, -0.3, -0.6, -2.1, 0.3, 1.9, 0.5]"
    arguments = ["collect", lab.store, "--episodes=1", *lab.options("arm.objects=3", guided)]
    status, screen = at_a_terminal(arguments, ("Type `move`", " MOVE"))
    assert status == 0 and "faults" not in screen, screen
    episode = Store(lab.store).read_episode("episode-000000")
    frame, (push,) = episode.frames[0], episode.actions
    assert np.median(world_points(frame)[frame.depth > 0, 2]) == pytest.approx(-0.02, abs=0.003)
    assert episode.workspace.low[2] == pytest.approx(-0.02)
    raised = world_points(frame)[frame.depth > 0]
    raised = raised[raised[:, 2] > push.start[2] - 0.01]
    stroke = np.linspace(push.start, push.end, 10)
    assert np.linalg.norm(raised[::5, None] - stroke, axis=-1).min() < 0.015


def test_a_camera_knocked_in_the_night_ends_it_and_the_next_never_begins(lab, store):
    with Collector(
        store, lab.settings("arm.objects=3", "arm.knock=2", "arm.knock_after=2"), 0, True
    ) as collector:
        assert isinstance(collector.collect().error, CameraMoved) and lab.motions()
    moved = lab.motions()
    with Collector(store, lab.settings("arm.objects=3", "arm.knock=2"), 0, True) as collector:
        error = collector.collect().error
    assert isinstance(error, CameraMoved) and "jostle calibrate" in str(error)
    assert lab.motions() == moved


@pytest.mark.parametrize(
    ("fault", "restart", "cause"),
    [
        ("collides", False, "arm_halted"),
        ("dies", False, "arm_halted"),
        ("collides", True, "retries_spent"),
    ],
)
def test_after_a_collision_or_a_death_it_moves_no_more_unless_the_lab_allows(
    jostle, lab, fault, restart, cause
):
    options = (
        *lab.options("arm.objects=3", f"arm.fault={fault}"),
        f"--set=run.restart_real_arm={restart}",
    )
    retries = "--set=run.retries=1", "--set=run.first_wait_seconds=0"
    assert jostle("collect", lab.store, "--allow-motion", *options, *retries)[0] == 1
    assert json.loads(jostle("status", lab.store, "--json")[1])["run"]["cause"] == cause
    assert lab.motions().count("follow") == 1 + restart


def test_a_store_is_of_a_real_cell_or_of_a_simulated_one(jostle, lab, store):
    store.add_episode(tiny_episode(), None, "starter")
    assert "from a real cell" in jostle("collect", store.path)[2]
    store.add_episode(tiny_episode(), None, "starter", tiny_labels().ids)
    assert "from a simulated cell" in jostle("run", store.path, "--allow-motion", *lab.options())[2]


def edited(**changes):
    def edit(folder):
        record = json.loads((file := folder / "calibration.json").read_text())
        file.write_text(json.dumps(record | changes))

    return edit


@pytest.mark.parametrize(
    ("spoil", "changes", "cause"),
    [
        (shutil.rmtree, [], "there is no calibration"),
        (lambda folder: (folder / "view.npz").unlink(), [], "view.npz is missing"),
        (lambda folder: (folder / "calibration.json").write_text("{"), [], "not valid JSON"),
        (edited(created=0), [], "days old"),
        (edited(table_slope=[0.01, 0]), [], "belongs to another"),
        (edited(size=[848, 480]), [], "image size"),
        (edited(), ["camera.serial=2"], "of the camera twin 1, not twin 2"),
        (edited(), ["robot.table_height=-0.01"], "table_height of -0.02"),
    ],
)
def test_a_missing_or_stale_calibration_refuses_to_start(jostle, lab, spoil, changes, cause):
    spoil(lab.calibration)
    status, _, error = jostle("collect", lab.store, "--allow-motion", *lab.options(*changes))
    assert status == 1 and cause in error and lab.motions() == [], error


def test_a_calibration_that_fails_at_a_terminal_parks_lets_go_and_keeps_the_last(lab):
    before = contents(lab.calibration)
    questions = "Type `move`", "between the fingers", "Step out", "drop the card"
    answers = zip(questions, ["move", "", "", ""], strict=True)
    status, screen = at_a_terminal(["calibrate", *lab.options()], *answers)
    assert status == 1 and "saw the board in 0 of" in screen, screen
    assert lab.motions()[:2] == ["move", "grasp"] and lab.motions()[-2:] == ["follow", "move"]
    assert contents(lab.calibration) == before
