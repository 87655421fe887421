"""The robot builds its own piles, and notices when it cannot."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from jostle.collector.cell.camera_monitor import CameraMonitor
from jostle.collector.cell.stillness import Stillness
from jostle.collector.perception import Perception
from jostle.collector.reset.rebuild_pile import Reset
from jostle.core.errors import CameraError, CameraMoved, SceneError
from jostle.core.transforms import transform
from jostle.robot.heightmap import Heightmap
from jostle.robot.scene import Scene
from jostle.sim import meshes
from jostle.sim.cell import simulated_cell
from jostle.storage.models.loading import load_segmenter
from tests.collector.contacts import watch_contacts
from tests.collector.persistent import collecting, settings_with
from tests.helpers import COLORS, render_boxes


def test_a_reset_fetches_from_the_supply_and_brings_strays_in_from_the_edges():
    settings = settings_with(
        "reset.most_actions=12", "reset.least_objects=4", "reset.most_objects=4"
    )
    spots = (0.34, 0.22), (0.66, 0.21), (0.5, 0.05), (0.5, -0.2)

    def stock(world, _):
        block = meshes.box((0.04, 0.06, 0.04))
        return [
            world.add([replace(block, color=color)], 0.2, (*spot, 0.021))
            for spot, color in zip(spots, COLORS, strict=False)
        ]

    rng = np.random.default_rng(0)
    with simulated_cell(settings.sim, settings.robot, rng, stock) as cell:
        counts, speeds = watch_contacts(cell)
        Reset(
            Perception(cell.devices, load_segmenter("msmformer"), settings.robot), settings, rng
        ).run()
        world, objects = cell.world, cell.objects
        places = np.array([world.position(body) for body in objects])
        gaps = [min(world.gap(a, b, 1) for b in objects if b != a) for a in objects]
    assert np.abs(places[:, :2] - (0.5, 0.09)).max() < 0.11
    assert np.sort(gaps)[2] <= 0.002
    assert counts["other links"] == counts["furniture"] == 0
    assert max(speeds) < 1.2 * settings.robot.contact_speed


def test_a_grasped_object_goes_to_the_supply_which_is_outside_the_episodes_workspace(store):
    with collecting(store, "pushes=0", "grasps=1") as seen:
        (area, supply), before = seen.settings.areas(), []

        def in_supply():
            return sum(supply.contains(seen.cell.world.position(o)) for o in seen.cell.objects)

        result = seen.collector.collect(
            lambda at, _: at == "looking" and before.append(in_supply())
        )
        assert in_supply() == before[0] + 1
    record = store.record(result.name)
    assert record.workspace == area and record.actions[-1].outcome == "taken"
    assert record.seconds.moving > 10 and record.seconds.waiting > 0


def test_it_notices_that_too_few_objects_are_left(store, tmp_path):
    trimesh.creation.box((0.05, 0.08, 0.04)).export(tmp_path / "box.stl")
    few = "sim.table_objects=2", f"sim.objects={tmp_path}", "reset.fewest_objects=3"
    with collecting(store, *few, "reset.most_actions=9") as seen:
        result = seen.collector.collect()
    assert result.name is None and "too few objects are left in reach: 2 seen" in str(result.error)


def test_it_notices_that_its_actions_change_nothing(store):
    def glue(cell):
        for body in cell.objects:
            for link in range(-1, cell.world.bullet.getNumJoints(body)):
                cell.world.bullet.changeDynamics(body, link, mass=300)

    with collecting(store, "pushes=2", prepare=glue) as seen:
        error = seen.collector.collect().error
    assert isinstance(error, SceneError) and "change nothing" in str(error)


def test_an_object_against_the_robots_own_base_is_not_taken_for_a_hand():
    settings = settings_with("sim.camera_position=[0.9, 0, 0.8]")

    def stock(world, _):
        return [world.add([meshes.box((0.24, 0.06, 0.05))], 0.2, (0.21, 0, 0.026))]

    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0), stock) as cell:
        perception = Perception(cell.devices, load_segmenter("depth"), settings.robot)
        scene = perception.scene(cell.camera.capture())
    assert scene.heightmap.known[0].any() and not scene.is_intruded


def test_what_leads_out_of_the_image_is_shunned_until_it_has_long_been_still():
    robot, stillness = settings_with().robot, Stillness(20)

    def is_shunned(x, time):
        frame = replace(render_boxes([((0.05, 0.5, 0.04), x, 0.4, 0)], time)[0], time=time)
        heightmap = Heightmap(frame, None, 0, robot)
        scene = Scene(
            frame, np.zeros((480, 640), int), heightmap, robot, still=stillness.see(frame)
        )
        return not scene.may_touch(np.array([[x, 0.2, 0.02]]))[0]

    sightings = (0.5, 0), (0.5, 19), (0.5, 21), (0.52, 22), (0.52, 60)
    assert [is_shunned(*each) for each in sightings] == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("axis", "degrees", "metres", "moved"),
    [
        ("x", 0, 0, False),
        ("x", 0.1, 0.001, False),
        ("x", 1, 0, True),
        ("y", 1, 0, True),
        ("z", 2, 0, True),
        ("y", 12, 0, True),
        ("x", 0, 0.01, True),
    ],
)
def test_a_knock_shows_even_between_two_runs_but_a_new_pile_and_light_do_not(
    tmp_path, axis, degrees, metres, moved
):
    settings = settings_with()

    def capture(seed, knock):
        with simulated_cell(settings.sim, settings.robot, np.random.default_rng(seed)) as cell:
            cell.camera.T_world_camera = cell.camera.T_world_camera @ knock
            CameraMonitor(
                cell.camera, settings.robot.workspace, tmp_path / "view.npz", ""
            ).capture()

    capture(0, np.eye(4))
    knock = transform(Rotation.from_euler(axis, degrees, degrees=True).as_matrix(), (metres, 0, 0))
    if moved:
        with pytest.raises(CameraMoved):
            capture(1, knock)
    else:
        capture(1, knock)


def test_a_wide_swing_that_keeps_the_tables_plane_is_not_taken_for_a_plain_table(tmp_path):
    settings = settings_with()
    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0)) as cell:
        monitor = CameraMonitor(cell.camera, settings.robot.workspace, tmp_path / "view.npz", "")
        monitor.capture(), monitor.capture()
        swing = Rotation.from_euler("z", 15, degrees=True).as_matrix()
        pose = cell.camera.T_world_camera
        cell.camera.T_world_camera = transform(swing @ pose[:3, :3], pose[:3, 3])
        with pytest.raises((CameraError, CameraMoved)):
            monitor.capture()
