"""Turn the frames that a robot takes into scenes to act on."""

from dataclasses import dataclass, field, replace

from jostle.collector.cell.stillness import Stillness
from jostle.collector.cell.table_monitor import TableMonitor
from jostle.core.arrays import LabelImage
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.robot.devices import Devices
from jostle.robot.heightmap import Heightmap
from jostle.robot.scene import Scene
from jostle.robot.settings import RobotSettings
from jostle.vision.depth_filters import denoised
from jostle.vision.on_table import OnTable
from jostle.vision.table import with_table


@dataclass(frozen=True)
class Perception:
    devices: Devices
    segmenter: Segmenter
    robot: RobotSettings
    stillness: Stillness | None = None
    table: TableMonitor = field(default_factory=TableMonitor)

    def scene(
        self, frame: Frame, area: Box | None = None, labels: LabelImage | None = None
    ) -> Scene:
        frame = with_table(frame)
        joints, opening = self.devices.arm.joints(), self.devices.gripper.width()
        heightmap = Heightmap(frame, joints, opening, self.robot, None, self.devices.table_holes)
        labels = OnTable(self.segmenter).segment(frame).labels if labels is None else labels
        still = self.stillness.see(frame) if self.stillness else None
        scene = Scene(
            frame, labels, heightmap, self.robot, area=area, still=still, history=self.table
        )
        self.table.see(scene)
        return scene

    def averaged(self, frame: Frame, exposures: int) -> Frame:
        """Return the last frame taken, with the depth of several exposures averaged for a grasp."""
        depths = [frame.depth, *self.devices.camera.exposures(exposures - 1)]
        return replace(frame, depth=denoised(depths))
